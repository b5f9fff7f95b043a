// A model of the host: which parents get a pass, and what a pass reports.

import type { Answer, Departure, ObjectRef, ObservedChild } from "../contract.ts";
import { PluginError } from "../errors.ts";
import { parseJson, stringifyJson, type JsonObject } from "../json.ts";
import type { Manifest, ParentEntry } from "../manifest.ts";
import { conditionStatus, identity, isSameKind, refOf, type KubeObject } from "../objects.ts";
import type { Plugin } from "../plugin.ts";
import { withImports } from "./imports.ts";
import { Pass, type World } from "./pass.ts";
import { parseSelector } from "../selector.ts";
import { Store } from "./store.ts";

const MAX_ROUNDS = 50;

export class Host implements World {
  readonly plugin: Plugin;
  readonly manifest: Manifest;
  readonly store: Store;
  readonly writes: string[] = [];
  readonly log: string[] = [];
  readonly events: (Answer["events"][number] & { parent: string })[] = [];
  readonly wakes = new Map<string, number>();
  /** The parents that have had a pass, and have not been released. */
  readonly served = new Set<string>();
  autoReady = false;
  config: unknown = {};
  now = Date.parse("2030-01-01T00:00:00Z");

  constructor(plugin: Plugin) {
    this.plugin = plugin;
    this.manifest = plugin.manifest;
    this.store = new Store(plugin.manifest, () => this.now);
  }

  async settle(): Promise<void> {
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const before = this.store.revision;
      for (const { object } of this.store.all()) await this.#visit(refOf(object));
      if (this.store.revision === before) return;
    }
    throw new Error(`the plugin does not settle: it still changes something after ${MAX_ROUNDS} passes`);
  }

  async #visit(ref: ObjectRef): Promise<void> {
    const entry = this.manifest.parents?.find((parent) => isSameKind(parent, ref));
    const metadata = this.store.find(ref)?.object.metadata;
    if (!entry || !metadata) return;
    const isSelected =
      parseSelector(entry.labelSelector)?.(metadata.labels) &&
      parseSelector(entry.annotationSelector)?.(metadata.annotations);
    if (isSelected) this.served.add(identity(ref));
    if (!this.served.has(identity(ref))) return;
    const why = metadata.deletionTimestamp ? "deleted" : isSelected ? undefined : "deselected";
    const pass = new Pass(this, ref);
    this.wakes.delete(identity(ref));
    try {
      const answer = await pass.converge((children) => this.#call(ref, entry, children, why), why !== undefined);
      if (answer) this.#report(ref, entry, pass, answer);
      else this.#release(ref, entry, pass, why);
    } catch (error) {
      // Any other exception is a bug, and fails the test with its stack.
      if (!(error instanceof PluginError)) throw error;
      this.#reportFailure(ref, entry, error);
    }
  }

  #object(ref: ObjectRef): KubeObject {
    return this.store.find(ref)!.object;
  }

  #call(ref: ObjectRef, entry: ParentEntry, children: ObservedChild[], why?: Departure): Promise<Answer | undefined> {
    const [parent, config] = [stringifyJson(this.#object(ref)), stringifyJson(this.config)];
    const observed = { parent, children, config, now: BigInt(this.now), extra: null };
    return withImports(this, { parent: ref }, this.log, async () => {
      if (!why) return this.plugin.reconcile(observed);
      if (!this.manifest.hooks.includes("finalize") || entry.finalize === false) return undefined;
      const teardown = await this.plugin.finalize(observed, why);
      return teardown.tag === "pending" ? teardown.val : undefined;
    });
  }

  #release(ref: ObjectRef, entry: ParentEntry, pass: Pass, why: Departure | undefined): void {
    pass.deleteChildren();
    this.served.delete(identity(ref));
    if (why === "deleted") this.store.remove(ref);
    else if (entry.role !== "decorator") this.store.put(ref, { ...this.#object(ref), status: undefined });
  }

  #report(ref: ObjectRef, entry: ParentEntry, pass: Pass, { status, conditions, events, wakeAt }: Answer): void {
    let changed = pass.wrote;
    if (entry.role !== "decorator") {
      const trouble = pass.trouble();
      const reason = trouble?.reason ?? "Ready";
      const own = conditions.some(({ type }) => type === "Ready");
      const hosts = own ? [] : summary(!trouble, trouble?.isStuck ?? false, reason, trouble?.message ?? "");
      changed = this.#writeStatus(ref, parseJson(status ?? "{}") as JsonObject, [...hosts, ...conditions]) || changed;
    } else if (status !== null || conditions.length > 0) {
      throw new PluginError("InvalidAnswer", "a decorator returns neither a status nor conditions");
    }
    if (changed) this.events.push(...events.map((event) => ({ ...event, parent: identity(ref) })));
    if (wakeAt !== null) this.wakes.set(identity(ref), Number(wakeAt));
  }

  #reportFailure(ref: ObjectRef, entry: ParentEntry, { reason, message, transient }: PluginError): void {
    const parent = identity(ref);
    const last = this.events.findLast((event) => event.parent === parent);
    if (last?.message !== message) this.events.push({ warning: true, reason, message, parent });
    if (entry.role === "decorator") return;
    this.#writeStatus(ref, this.#object(ref).status, summary(false, !transient, reason, message));
  }

  #writeStatus(ref: ObjectRef, status: JsonObject, conditions: Answer["conditions"]): boolean {
    const stored = conditions.map((condition) => ({ ...condition, status: conditionStatus(condition.status) }));
    return this.store.put(ref, { ...this.#object(ref), status: { ...status, conditions: stored } });
  }
}

function summary(isReady: boolean, isStalled: boolean, reason: string, message: string): Answer["conditions"] {
  const statuses = { Ready: isReady, Reconciling: !isReady && !isStalled, Stalled: isStalled };
  return Object.entries(statuses).map(([type, status]) => ({ type, status, reason, message }));
}
