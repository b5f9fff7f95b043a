// The ways in which a plugin can go wrong.

import { log, PluginError, type Desired } from "pintle-sdk";

import { labelled } from "./children.ts";
import type { AnyEcho, Misbehaviour } from "./script.ts";

const BAD_JSON = "{not json";

export function misbehave(parent: AnyEcho, how: Misbehaviour, out: Desired): void {
  const line = "x".repeat(how.floodLog?.size ?? 0);
  for (let left = how.floodLog?.count ?? 0; left > 0; left--) log.info(line);
  crash(how);
  if (how.fail) {
    const { reason, message, size, transient } = how.fail;
    throw new PluginError(reason, message.padEnd(size, "x"), { transient });
  }
  spoilAnswer(parent, how, out);
}

function crash({ loop, trap, panic, exhaustMemory }: Misbehaviour): void {
  while (loop);
  if (trap) overflowStack();
  if (panic !== undefined) throw new Error(panic);
  const hoard: ArrayBuffer[] = [];
  while (exhaustMemory) hoard.push(new ArrayBuffer(16 << 20));
}

/** JavaScript has no other way to trap. */
function overflowStack(): number {
  return overflowStack() + 1;
}

function spoilAnswer(parent: AnyEcho, how: Misbehaviour, out: Desired): void {
  const configMap = { apiVersion: "v1", kind: "ConfigMap" };
  const named = (suffix: string | number) => ({ name: `${parent.name}-${suffix}`, namespace: how.namespace });
  const add = (suffix: string | number, value: string) =>
    out.add(labelled({ ...configMap, metadata: named(suffix), data: { value } }, parent));

  if (how.hugeOutput !== undefined) add("huge", "x".repeat(how.hugeOutput));
  const { count = 0, size = 0 } = how.manyChildren ?? {};
  for (let index = 0; index < count; index++) add(index, "x".repeat(size));
  if (how.neverSettle === "child") {
    add("restless", String(next(parent.live({ ...configMap, ...named("restless") })?.data?.value)));
  }
  if (how.neverSettle === "status") out.status({ count: next(parent.object.status?.count) });
  if (how.badJson === "child") out.addRaw(BAD_JSON);
  if (how.badJson === "status") out.statusRaw(BAD_JSON);
}

function next(count: unknown): number {
  return (Number(count) || 0) + 1;
}
