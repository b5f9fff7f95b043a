// The world's imports, served from a test cluster.

import { AsyncLocalStorage } from "node:async_hooks";
import { randomBytes } from "node:crypto";

import type { Imports, ObjectRef, ReadFailure } from "../contract.ts";
import { provideImports } from "../host.ts";
import { stringifyJson } from "../json.ts";
import { allows } from "../manifest.ts";
import { identity, isSameKind } from "../objects.ts";
import { isGranted, label, type World } from "./pass.ts";
import { parseSelector } from "../selector.ts";

const calls = new AsyncLocalStorage<Imports>();
provideImports(() => calls.getStore());

function refuse(tag: ReadFailure["tag"], val: string): never {
  throw Object.assign(new Error(val), { payload: { tag, val } });
}

/** A reconciler reads its parent and children without access. A policy has neither. */
type Subject = { parent: ObjectRef } | { reviewed: ObjectRef };

/** Runs a hook for `subject`. Tests that run side by side each keep their own cluster. */
export function withImports<T>({ store, manifest }: World, subject: Subject, log: string[], hook: () => T): T {
  const home = ("parent" in subject ? subject.parent : subject.reviewed).namespace;
  const parent = "parent" in subject ? identity(subject.parent) : null;
  const checkAccess = (ref: ObjectRef): void => {
    if (!allows(manifest.access?.objects ?? [], "read", ref)) refuse("denied", `no access to read ${label(ref)}`);
    if (!isGranted(manifest, "read", ref, home)) {
      refuse("denied", `a parent in ${home} reaches no other namespace without crossNamespace`);
    }
  };
  const imports: Imports = {
    get(target) {
      const ref = store.resolve(target, home);
      const entry = store.find(ref);
      if (identity(ref) !== parent && entry?.mark?.owner !== parent) checkAccess(ref);
      return entry ? stringifyJson(entry.object) : null;
    },
    select({ apiVersion, kind, scope, labelSelector }) {
      const given = scope.tag === "namespace" ? scope.val : scope.tag === "all-namespaces" ? "*" : (home ?? "*");
      const ref = store.resolve({ apiVersion, kind, namespace: given, name: "*" }, home);
      checkAccess(ref);
      const selects = parseSelector(labelSelector) ?? refuse("malformed", `${labelSelector} is no selector`);
      const found = store.all().filter(({ object }) => {
        const isInScope = ref.namespace === "*" || ref.namespace === object.metadata.namespace;
        return isSameKind(object, ref) && isInScope && selects(object.metadata.labels);
      });
      return found.map(({ object }) => stringifyJson(object));
    },
    log: (level, message) => void log.push(`${level}: ${message}`),
    bytes: (count) => new Uint8Array(randomBytes(count)),
  };
  return calls.run(imports, hook);
}
