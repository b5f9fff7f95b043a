// Lists the children of a script.

import { cluster, hex, parseJson, randomBytes, stringifyJson } from "pintle-sdk";
import type { Desired, Json, KubeObject } from "pintle-sdk";

import { at, put } from "./pointer.ts";
import type { AnyEcho, ChildScript, Script } from "./script.ts";

export function listChildren(parent: AnyEcho, script: Script, out: Desired): void {
  for (const object of script.objects) out.add(labelled(object, parent));
  for (const child of script.children) {
    if (child.notBefore && child.notBefore > parent.now) {
      out.wakeAt(child.notBefore);
    } else if (child.forEach) {
      for (const source of cluster.select(child.forEach)) {
        const { name, namespace = "" } = source.metadata;
        const text = stringifyJson(child.object).replaceAll("$(name)", name).replaceAll("$(namespace)", namespace);
        add(parent, { ...child, object: parseJson(text) }, source, out);
      }
    } else {
      add(parent, child, parent.object, out);
    }
  }
}

function add(parent: AnyEcho, script: ChildScript, source: KubeObject, out: Desired): void {
  let { object, write = "apply" } = script;
  for (const { from, path, to } of script.copy) {
    const value = at(from ? cluster.get(from) : source, path);
    if (value === undefined) write = "keep";
    else object = put(object, to, value);
  }
  if (script.random !== undefined) object = put(object, script.random, hex(randomBytes(16)));

  const { after, bestEffort, adopt, removal, orphanDependents, yields, readiness, generate, extra } = script;
  const options = { write, after, bestEffort, adopt, removal, orphanDependents, yields, readiness, generate, extra };
  if (script.raw !== undefined) out.addRaw(script.raw, options);
  else if (["apply", "replace", "ensure"].includes(write)) out.add(labelled(object, parent), options);
  else out.add(object as unknown as KubeObject, options);
}

export function labelled(object: Json, { config }: AnyEcho): KubeObject {
  const withLabel = (result: Json, [key, value]: [string, string]): Json =>
    put(result, `/metadata/labels/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`, value);
  return Object.entries(config.labels).reduce(withLabel, object) as unknown as KubeObject;
}
