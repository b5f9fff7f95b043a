// A cluster in memory, for tests that run a plugin natively.

import { parseAllDocuments } from "yaml";

import { optionalJson, optionalText } from "../checks.ts";
import type { Answer, ObjectRef, Operation, Origin } from "../contract.ts";
import { PluginError } from "../errors.ts";
import { parseDuration } from "../helpers.ts";
import { canonicalJson, cloneJson, stringifyJson } from "../json.ts";
import { allows } from "../manifest.ts";
import { conditionOf, identity, refOf, type KubeObject, type StoredCondition, type Target } from "../objects.ts";
import type { Plugin } from "../plugin.ts";
import type { UserInfo } from "../review.ts";
import { Host } from "./host.ts";
import { withImports } from "./imports.ts";
import { label, Pass } from "./pass.ts";
import { foldStringData, merge, type Entry } from "./store.ts";

export interface ClusterOptions {
  config?: unknown;
  /** Workloads are ready as soon as they are written. */
  autoReady?: boolean;
  /** By default the start of 2030. */
  now?: Date;
}

/** A reference, an object, `Kind/name in NAMESPACE`, or `Kind/name` in the namespace `default`. */
export type Name = Target | string;

export class Cluster {
  readonly #host: Host;

  constructor(plugin: Plugin, { config = {}, autoReady = false, now }: ClusterOptions = {}) {
    this.#host = Object.assign(new Host(plugin), { config, autoReady }, now && { now: now.getTime() });
  }

  get now(): Date {
    return new Date(this.#host.now);
  }

  setConfig(config: unknown): void {
    this.#host.config = config;
  }

  /** Reconciles until nothing changes. An exception that is no `PluginError` rejects. */
  settle(): Promise<void> {
    return this.#host.settle();
  }

  /** Lets a time such as `5m` pass, and settles at each `wakeAt` on the way. */
  async advance(duration: string): Promise<void> {
    const host = this.#host;
    const end = host.now + (parseDuration(duration) ?? fail(`${duration} is no duration: write it like 90s or 1h30m`));
    await host.settle();
    while (host.now < end) {
      host.now = Math.min(end, ...[...host.wakes.values()].filter((time) => time > host.now));
      await host.settle();
    }
  }

  /** Asks the plugin's policies about an object, as an update if it exists. Nothing is stored. A failure rejects. */
  async review(
    object: KubeObject,
    options: { operation?: Operation; origin?: Origin; subresource?: string; user?: UserInfo } = {},
  ): Promise<{ violations: string[]; warnings: string[]; mutated: KubeObject | undefined }> {
    const host = this.#host;
    const [target, stored] = [host.store.resolve(object, "default"), this.get(object)];
    const { operation = stored ? "update" : "create", origin = "admission", subresource = null } = options;
    const request = {
      ...{ origin, operation, target, subresource, user: optionalText(options.user), extra: null },
      object: operation === "delete" ? null : stringifyJson(object),
      oldObject: optionalText(stored),
      config: stringifyJson(host.config),
      now: BigInt(host.now),
    };
    const { violations, warnings, mutated } = await withImports(host, { reviewed: target }, host.log, () =>
      host.plugin.review(request),
    );
    const changed = operation === "delete" ? undefined : (optionalJson(mutated) as KubeObject | undefined);
    return { violations, warnings, mutated: changed && this.#mutation(target, object, changed) };
  }

  #mutation(target: ObjectRef, original: KubeObject, mutated: KubeObject): KubeObject | undefined {
    if (canonicalJson(mutated) === canonicalJson(original)) return undefined;
    const identityOf = ({ apiVersion, kind, metadata }: KubeObject): string =>
      stringifyJson([apiVersion, kind, metadata?.name, metadata?.namespace, metadata?.uid]);
    if (identityOf(mutated) !== identityOf(original)) {
      throw new PluginError("InvalidAnswer", "a mutation must keep the object's identity");
    }
    if (!allows(this.#host.manifest.access?.objects ?? [], "mutate", target)) {
      throw new PluginError("AccessDenied", `the policy returned a changed ${target.kind} without mutates access`);
    }
    return mutated;
  }

  /** Creates or replaces an object. Its status stays, unless it has one. */
  apply(object: KubeObject): ObjectRef {
    const ref = this.#host.store.resolve(object, "default");
    this.#host.store.put(ref, { status: this.get(ref)?.status, ...foldStringData(object) });
    return ref;
  }

  /** Applies each document, and each item of a `List`. */
  applyYaml(text: string): ObjectRef[] {
    const values = parseAllDocuments(text, { version: "1.1", intAsBigInt: true, customTags: withoutTimestamps }).map(
      (document) => (document.errors[0] ? fail(document.errors[0].message) : (document.toJS() as KubeObject | null)),
    );
    const objects = values.flatMap((value): KubeObject[] =>
      value?.kind === "List" ? value.items : value ? [value] : [],
    );
    return objects.map((object) => this.apply(object));
  }

  /** A JSON merge patch, which may set the status too. `null` removes a field. */
  edit(name: Name, patch: object): void {
    const { object } = this.#existing(name);
    this.#host.store.put(refOf(object), foldStringData(merge(object, patch)));
  }

  /** A parent stays until it has been finalized. */
  delete(name: Name): void {
    const ref = refOf(this.#existing(name).object);
    if (!this.#host.served.has(identity(ref))) this.#host.store.remove(ref);
    else this.edit(ref, { metadata: { deletionTimestamp: this.#host.store.timestamp() } });
  }

  /** The object is ready until its spec changes. Its status stays as it is. */
  makeReady(name: Name): void {
    this.#existing(name).health = { state: "ready", message: "" };
  }

  makeFailed(name: Name, message: string): void {
    this.#existing(name).health = { state: "failed", message };
  }

  get(name: Name): KubeObject | undefined {
    const entry = this.#find(name);
    return entry && cloneJson(entry.object);
  }

  /** Like `get`, for an object that must exist. */
  object(name: Name): KubeObject {
    return cloneJson(this.#existing(name).object);
  }

  list(kind: string): KubeObject[] {
    return this.#host.store.all().flatMap(({ object }) => (object.kind === kind ? cloneJson(object) : []));
  }

  /** A parent's children, as sorted `Kind/name`. */
  children(parent: Name): string[] {
    return new Pass(this.#host, this.#ref(parent))
      .owned()
      .map(({ object }) => label(refOf(object)))
      .sort();
  }

  condition(name: Name, type: string): StoredCondition | undefined {
    return conditionOf(this.object(name), type);
  }

  events(parent: Name): Answer["events"] {
    const own = this.#host.events.filter((event) => event.parent === identity(this.#ref(parent)));
    return own.map(({ warning, reason, message }) => ({ warning, reason, message }));
  }

  /** When the parent has asked to be called. */
  nextWake(parent: Name): Date | undefined {
    const time = this.#host.wakes.get(identity(this.#ref(parent)));
    return time === undefined ? undefined : new Date(time);
  }

  /** The writes of children since it was last called, such as `apply ConfigMap/web`. */
  takeWrites(): string[] {
    return this.#host.writes.splice(0);
  }

  /** The lines of `log` since it was last called, such as `info: hello`. */
  takeLog(): string[] {
    return this.#host.log.splice(0);
  }

  #find(name: Name): Entry | undefined {
    const { store } = this.#host;
    if (typeof name !== "string") return store.find(store.resolve(name, "default"));
    const [own, namespace = "default"] = name.split(" in ");
    const isNamed = (ref: ObjectRef) => label(ref) === own && (ref.namespace ?? "default") === namespace;
    return store.all().find(({ object }) => isNamed(refOf(object)));
  }

  #existing(name: Name): Entry {
    return this.#find(name) ?? fail(`there is no ${typeof name === "string" ? name : label(refOf(name))}`);
  }

  #ref(name: Name): ObjectRef {
    return this.#host.store.resolve(typeof name === "string" ? this.#existing(name).object : name, "default");
  }
}

/** kubectl leaves a date as text. */
function withoutTimestamps<Tag>(tags: Tag[]): Tag[] {
  return tags.filter((tag) => (tag as { tag?: string }).tag !== "tag:yaml.org,2002:timestamp");
}

function fail(message: string): never {
  throw new Error(message);
}
