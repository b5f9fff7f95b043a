// Describes hooks, and derives the manifest from them.

import { knownKeys, oneOf } from "./checks.ts";
import type { Operation } from "./contract.ts";
import { mergeRules, rulesFor, type AccessRule, type Manifest, type Objects, type ParentEntry } from "./manifest.ts";
import { Plugin, WRITES, type Policy, type ReconcileHooks, type Reconciler, type ReviewHook } from "./plugin.ts";
import type { Resource } from "./resource.ts";
import type { Schema } from "./schema.ts";

/** All of a plugin's hooks share their access, and have one configuration. */
interface Needs<Config> {
  reads?: Objects[];
  /** Lets a namespaced parent reach other namespaces. */
  crossNamespace?: boolean;
  config?: Schema<Config>;
}

export interface ReconcilerOptions<Spec, Status, Config> extends Needs<Config>, ReconcileHooks<Spec, Status, Config> {
  writes?: Objects[];
  /** Includes `writes`. */
  adopts?: Objects[];
  patches?: Objects[];
  /** Ships the CRDs of resources that no hook reconciles. */
  defines?: Resource[];
  /** Serves objects of someone else's kind, and returns no status. */
  decorator?: boolean;
  labelSelector?: string;
  annotationSelector?: string;
}

export interface PolicyOptions<Config> extends Needs<Config>, ReviewHook<Config> {
  reviews?: Objects[];
  /** Includes `reviews`. */
  mutates?: Objects[];
  /** Creates and updates, by default. */
  operations?: Operation[];
  subresources?: string[];
}

/** What `reconciler` and `policy` make. */
export interface Hook {
  needs: Needs<unknown>;
  rules: AccessRule[];
  /** The kinds whose CRDs it ships, if they have one. */
  kinds?: Resource[];
  parent?: ParentEntry;
  reconciler?: Reconciler;
  policy?: Policy;
}

const NEEDS = "reads crossNamespace config";

/** Serves the objects of a `resource`, or of an existing kind given as `{apiVersion, kind}`. */
export function reconciler<Spec, Status, Config = unknown>(
  kind: Resource<Spec, Status>,
  options: ReconcilerOptions<NoInfer<Spec>, NoInfer<Status>, Config>,
): Hook {
  const known = `reconcile finalize writes adopts patches defines decorator labelSelector annotationSelector ${NEEDS}`;
  knownKeys("a reconciler", options, known.split(" "));
  if (typeof options.reconcile !== "function") throw new TypeError(`the reconciler of ${kind.kind} needs reconcile()`);
  const { decorator, labelSelector = "", annotationSelector = "", defines = [], config } = options;
  if (!Array.isArray(defines) || defines.some((each) => !each.crd)) {
    throw new TypeError("defines takes an array of what resource() returns");
  }
  return {
    needs: options,
    rules: [
      ...rulesFor(["write"], options.writes),
      ...rulesFor(["adopt", "write"], options.adopts),
      ...rulesFor(["patch"], options.patches),
    ],
    kinds: [kind, ...defines],
    parent: {
      apiVersion: kind.apiVersion,
      kind: kind.kind,
      role: decorator ? "decorator" : "owner",
      finalize: options.finalize !== undefined,
      labelSelector,
      annotationSelector,
    },
    reconciler: { kind, hooks: options, config },
  };
}

/** Judges requests. */
export function policy<Config = unknown>(options: PolicyOptions<Config>): Hook {
  knownKeys("a policy", options, `review reviews mutates operations subresources ${NEEDS}`.split(" "));
  if (typeof options.review !== "function") throw new TypeError("a policy needs review()");
  const rules = [...rulesFor(["review"], options.reviews), ...rulesFor(["mutate", "review"], options.mutates)];
  const { operations = WRITES, subresources = [], config } = options;
  for (const operation of operations) oneOf("an operation", operation, ["create", "update", "delete", "connect"]);
  return { needs: options, rules, policy: { rules, operations, subresources, hook: options, config } };
}

/** Makes a plugin of hooks. Its manifest, CRDs and access all follow from them. */
export function plugin({ name, version, hooks }: { name: string; version: string; hooks: Hook[] }): Plugin {
  const reconcilers = hooks.flatMap((hook) => hook.reconciler ?? []);
  const policies = hooks.flatMap((hook) => hook.policy ?? []);
  const [config, another] = new Set(hooks.flatMap((hook) => hook.needs.config ?? []));
  if (another) throw new TypeError("a plugin has one configuration: give its hooks the same schema");
  const crds = new Set(hooks.flatMap((hook) => hook.kinds ?? []).flatMap((kind) => kind.crd ?? []));
  const manifest: Manifest = {
    name,
    version,
    hooks: [
      ...(reconcilers.length > 0 ? (["reconcile"] as const) : []),
      ...(hooks.some((hook) => hook.parent?.finalize) ? (["finalize"] as const) : []),
      ...(policies.length > 0 ? (["review"] as const) : []),
    ],
    parents: hooks.flatMap((hook) => hook.parent ?? []),
    crds: [...crds].map((crd) => crd()),
    access: {
      objects: mergeRules(hooks.flatMap((hook) => [...hook.rules, ...rulesFor(["read"], hook.needs.reads)])),
      crossNamespace: hooks.some((hook) => hook.needs.crossNamespace),
    },
    configSchema: config?.toSchema("config"),
  };
  if (policies.length > 0) {
    const all = <T extends string>(list: T[]): T[] => [...new Set(list)].sort();
    manifest.policy = {
      operations: all(policies.flatMap((each) => each.operations)),
      subresources: all(policies.flatMap((each) => each.subresources)),
      reads: mergeRules(hooks.flatMap((hook) => (hook.policy ? rulesFor(["read"], hook.needs.reads) : []))),
    };
  }
  return new Plugin(manifest, reconcilers, policies);
}
