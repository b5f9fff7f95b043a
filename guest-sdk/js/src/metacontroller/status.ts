// A CompositeController's status, which the hook shares with the host's conditions.

import type { Desired } from "../desired.ts";
import { isJsonObject } from "../json.ts";
import { conditionOf, type KubeObject } from "../objects.ts";
import type { Parent } from "../parent.ts";
import { isOf, type Loose } from "./settings.ts";

/** Hides the host's conditions. A hook that returned its status as it found it would make them its own. */
export function asTheHookLeftIt(parent: KubeObject): KubeObject {
  if (!Array.isArray(parent.status?.conditions)) return parent;
  const [ready, reconciling] = [conditionOf(parent, "Ready"), conditionOf(parent, "Reconciling")];
  const isTheHosts = ready && reconciling && ready.reason === reconciling.reason;
  const hidden = isTheHosts ? ["Ready", "Reconciling", "Stalled"] : ["Stalled"];
  const conditions = (parent.status.conditions as Loose[]).filter((each) => !hidden.includes(each?.type));
  return { ...parent, status: { ...parent.status, conditions: conditions.length > 0 ? conditions : undefined } };
}

export function report(parent: Parent, given: Loose, updated: Loose | undefined, crds: Loose[], out: Desired): void {
  let status: Loose = { ...given, conditions: [...(Array.isArray(given.conditions) ? given.conditions : []), updated] };
  for (const { spec } of crds) {
    for (const { name, schema } of spec.versions) {
      if (isOf(parent, { apiVersion: `${spec.group}/${name}`, kind: spec.names.kind }) && schema?.openAPIV3Schema) {
        status = (pruned({ status }, schema.openAPIV3Schema) as Loose).status ?? {};
      }
    }
  }
  const conditions = ((status.conditions ?? []) as Loose[]).filter((each) => typeof each?.type === "string");
  const hasReady = conditions.some(({ type }) => type === "Ready");
  for (const { type, status, reason, message } of conditions) {
    if (!hasReady && (type === "Reconciling" || type === "Stalled")) continue;
    out.condition({
      type,
      status: status === "True" || status === "False" ? status === "True" : undefined,
      reason: String(reason ?? "")
        .replace(/^[^A-Za-z]+|\W/g, "")
        .slice(0, 128),
      message: String(message ?? ""),
    });
  }
  out.status({ ...status, conditions: undefined, observedGeneration: undefined });
}

/** The server prunes a field that the CRD lacks from Metacontroller's update, but refuses it in an apply. */
function pruned(value: unknown, schema: Loose): unknown {
  if (Array.isArray(value) && schema.items) return value.map((item) => pruned(item, schema.items));
  if (!isJsonObject(value)) return value;
  const kept = Object.entries(value).flatMap(([key, item]) => {
    const inner: unknown = schema.properties?.[key] ?? schema.additionalProperties;
    if (isJsonObject(inner)) return [[key, pruned(item, inner)]];
    return inner === true || schema["x-kubernetes-preserve-unknown-fields"] ? [[key, item]] : [];
  });
  return Object.fromEntries(kept);
}
