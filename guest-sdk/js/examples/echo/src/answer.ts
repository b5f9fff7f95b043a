// Turns a script into an answer.

import { cluster, InvalidError, log, parseDuration, ReadError } from "pintle-sdk";
import type { Departure, Desired, KubeObject, Query } from "pintle-sdk";

import { listChildren } from "./children.ts";
import { misbehave } from "./misbehave.ts";
import { at, put } from "./pointer.ts";
import type { AnyEcho, Finale, Script } from "./script.ts";

/** It stays at one for as long as every call gets a fresh instance. */
let calls = 0;

export function answer(parent: AnyEcho, script: Script, out: Desired): void {
  calls++;
  for (const { level, message } of script.logs) log[level](message);
  listChildren(parent, script, out);
  out.pruning(script.pruning ?? "unlisted");
  const status = statusOf(parent, script);
  if (status !== undefined) out.status(status);
  for (const condition of script.conditions) out.condition(condition);
  for (const event of script.events) out.event(event);
  if (script.wakeAt && script.wakeAt > parent.now) out.wakeAt(script.wakeAt);
  if (script.wakeAfter !== undefined) {
    const delay = parseDuration(script.wakeAfter);
    if (delay === undefined) throw new InvalidError("spec.wakeAfter", "expected a duration like 90s or 1h30m");
    out.wakeAt(parent.now.getTime() + delay);
  }
  if (script.extra !== undefined) out.extra(script.extra);
  if (script.misbehave) misbehave(parent, script.misbehave, out);
}

export function finish(parent: AnyEcho, finale: Finale | undefined, out: Desired, why: Departure): "pending" | "done" {
  log.info(`finalize: ${why}`);
  if (!finale) return "done";
  answer(parent, finale, out);
  if (finale.keepRest) out.keepRest();
  return !finale.hold && finale.until.every((child) => parent.isReady(child)) ? "done" : "pending";
}

function statusOf(parent: AnyEcho, { status, gets, selects, report }: Script): unknown {
  const children = () =>
    parent.children.map(({ target: { kind, namespace = "", name }, ...rest }) => ({ kind, namespace, name, ...rest }));
  const inputs = { children, config: () => parent.config, calls: () => calls };
  if (gets.length > 0) status = put(status, "/gets", gets.map(get));
  if (selects.length > 0) status = put(status, "/selects", selects.map(select));
  for (const input of report) status = put(status, `/${input}`, inputs[input]());
  return status;
}

function get({ path, ...target }: Script["gets"][number]): object {
  return unlessRefused(() => {
    const object = cluster.get(target);
    return { found: object !== undefined, value: path === undefined ? undefined : at(object, path) };
  });
}

function select(query: Query): object {
  const fullName = ({ metadata: { namespace, name } }: KubeObject) => (namespace ? `${namespace}/${name}` : name);
  return unlessRefused(() => ({ names: cluster.select(query).map(fullName) }));
}

function unlessRefused(read: () => object): object {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof ReadError)) throw error;
    return { error: error.kind, message: error.message };
  }
}
