local status, conditions = obj.status or {}, {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end
local ready, stalled = conditions.Ready or {}, conditions.Stalled or {}
local observed = ready.observedGeneration or status.observedGeneration
if ready.reason == "Paused" or ready.reason == "Suspended" or ready.reason == "Released" then
  return {status = "Suspended", message = ready.message}
elseif ready.status == nil or (observed ~= nil and observed ~= obj.metadata.generation) then
  return {status = "Progressing", message = "waiting for the host"}
elseif stalled.status == "True" then
  return {status = "Degraded", message = stalled.message}
elseif ready.reason == "AwaitingApproval" then
  return {status = "Suspended", message = ready.message}
elseif ready.status == "True" then
  return {status = "Healthy", message = ready.message}
end
return {status = "Progressing", message = ready.message}
