// A plugin: a manifest, and the way from a call to a hook.

import { andThen, attempt, type Awaitable } from "./awaitable.ts";
import { oneOf } from "./checks.ts";
import type { Answer, Departure, Observed, Operation, Request, Teardown, Verdict as RawVerdict } from "./contract.ts";
import { Desired } from "./desired.ts";
import { InvalidError, PluginError } from "./errors.ts";
import { parseJson, type Json } from "./json.ts";
import { allows, type AccessRule, type Manifest } from "./manifest.ts";
import { isSameKind, type KubeObject } from "./objects.ts";
import { Parent } from "./parent.ts";
import type { Resource } from "./resource.ts";
import { Review, specOf, Verdict } from "./review.ts";
import type { Schema } from "./schema.ts";

export interface ReconcileHooks<Spec = unknown, Status = unknown, Config = unknown> {
  /** Lists in `out` all that should hold for the parent. */
  reconcile(parent: Parent<Spec, Config>, out: Desired<Status>): Awaitable<void>;
  /** Takes the place of `reconcile` while the parent leaves. `out` holds for as long as it is `pending`. */
  finalize?(parent: Parent<Spec, Config>, out: Desired<Status>, why: Departure): Awaitable<"pending" | "done">;
}

export interface ReviewHook<Config = unknown> {
  review(review: Review<Config>, verdict: Verdict): Awaitable<void>;
}

export interface Reconciler {
  kind: Resource;
  hooks: ReconcileHooks;
  config?: Schema<unknown> | undefined;
}

export interface Policy {
  /** What it is asked about. */
  rules: AccessRule[];
  operations: Operation[];
  subresources: string[];
  hook: ReviewHook;
  config?: Schema<unknown> | undefined;
}

/** What a policy is asked about, unless it says otherwise. */
export const WRITES: Operation[] = ["create", "update"];

function decodeConfig(schema: Schema<unknown> | undefined, json: string): unknown {
  const config = parseJson(json) ?? {};
  try {
    return schema ? schema.decode(config, "config") : config;
  } catch (error) {
    throw error instanceof InvalidError ? new PluginError("InvalidConfig", error.message) : error;
  }
}

/** What a plugin's module exports by default. Its methods are the world's exports. */
export class Plugin {
  readonly manifest: Manifest;
  readonly #reconcilers: Reconciler[];
  readonly #policies: Policy[];

  constructor(manifest: Manifest, reconcilers: Reconciler[], policies: Policy[]) {
    this.manifest = manifest;
    this.#reconcilers = reconcilers;
    this.#policies = policies;
  }

  reconcile(observed: Observed): Awaitable<Answer> {
    const { hooks, parent, out } = this.#prepare(observed);
    return andThen(hooks.reconcile(parent, out), () => Desired.finish(out));
  }

  finalize(observed: Observed, why: Departure): Awaitable<Teardown> {
    const { hooks, parent, out } = this.#prepare(observed);
    return andThen(hooks.finalize ? hooks.finalize(parent, out, why) : "done", (result): Teardown => {
      const tag = oneOf("the result of finalize", result, ["pending", "done"]);
      return tag === "done" ? { tag } : { tag, val: Desired.finish(out) };
    });
  }

  /** Asks each policy for the request in turn. Each sees the mutations of those before it. */
  review(request: Request): Awaitable<RawVerdict> {
    const raw: RawVerdict = { violations: [], warnings: [], mutated: null, extra: null };
    const verdict = new Verdict(raw);
    const denyInvalid = (thrown: unknown): void => {
      if (!(thrown instanceof InvalidError)) throw thrown;
      verdict.deny(thrown.message);
    };
    let asked: Awaitable<void> = undefined;
    for (const { rules, operations, subresources, hook, config } of this.#policies) {
      if (!operations.includes(request.operation) || !allows(rules, "review", request.target)) continue;
      if (request.subresource && !subresources.includes(request.subresource)) continue;
      asked = andThen(asked, () => {
        const object = raw.mutated ?? request.object;
        const review = new Review({ ...request, object }, decodeConfig(config, request.config));
        return attempt(() => hook.review(review, verdict), denyInvalid);
      });
    }
    return andThen(asked, () => raw);
  }

  #prepare(observed: Observed): { hooks: ReconcileHooks; parent: Parent; out: Desired } {
    const object = parseJson(observed.parent) as unknown as KubeObject;
    const found = this.#reconcilers.find(({ kind }) => isSameKind(kind, object));
    if (!found) throw new PluginError("UnknownParent", `the plugin reconciles no ${object.kind}`);
    const parent = new Parent(
      object,
      specOf(found.kind, object),
      decodeConfig(found.config, observed.config),
      observed,
    );
    return { hooks: found.hooks, parent, out: new Desired(parent) };
  }
}

/** A plugin whose manifest is plain data. Its hooks serve every kind, and nothing is decoded for them. */
export function pluginFromManifest(
  manifest: Manifest,
  hooks: Partial<ReconcileHooks<Json | undefined, unknown, Json> & ReviewHook<Json>>,
): Plugin {
  const missing = manifest.hooks.find((name) => typeof hooks[name] !== "function");
  if (missing) throw new TypeError(`the manifest lists the hook ${missing}, but no such function is given`);
  const reconcilers = (manifest.parents ?? []).map((kind) => ({ kind, hooks: hooks as ReconcileHooks }));
  const rules: AccessRule[] = [{ group: "*", kind: "*", verbs: ["review"] }];
  const { operations = WRITES, subresources = [] } = manifest.policy ?? {};
  const policy = { rules, operations, subresources, hook: hooks as ReviewHook };
  return new Plugin(manifest, reconcilers, hooks.review ? [policy] : []);
}
