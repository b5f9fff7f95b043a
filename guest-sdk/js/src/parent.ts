// The input of a call.

import { optionalJson } from "./checks.ts";
import type { ChildState, Observed, ObservedChild } from "./contract.ts";
import { cluster } from "./host.ts";
import type { Json } from "./json.ts";
import { identity, refOf, type KubeObject, type Metadata, type Target } from "./objects.ts";

export class Parent<Spec = unknown, Config = unknown> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: Metadata;
  readonly name: string;
  /** Undefined if the kind is cluster-scoped. */
  readonly namespace: string | undefined;
  /** The stored object. A returned status appears in it only after it has been written. */
  readonly object: KubeObject;
  /** Decoded, with its defaults. */
  readonly spec: Spec;
  readonly config: Config;
  /** The time of the call. */
  readonly now: Date;
  /** Input that a later host adds to the contract. */
  readonly extra: Json | undefined;
  readonly #observed: ObservedChild[];
  #index: Map<string, ObservedChild> | undefined;
  #children: readonly ObservedChild[] | undefined;

  constructor(object: KubeObject, spec: Spec, config: Config, observed: Observed) {
    this.apiVersion = object.apiVersion;
    this.kind = object.kind;
    this.metadata = object.metadata;
    this.name = object.metadata.name;
    this.namespace = object.metadata.namespace;
    this.object = object;
    this.spec = spec;
    this.config = config;
    this.now = new Date(Number(observed.now));
    this.extra = optionalJson(observed.extra);
    this.#observed = observed.children;
  }

  /** Those that exist and those that the previous answer listed, by group, kind, namespace and name. */
  get children(): readonly ObservedChild[] {
    return (this.#children ??= [...this.#byIdentity.keys()].sort().map((key) => this.#byIdentity.get(key)!));
  }

  /** Made on demand, since many hooks never look at a child. */
  get #byIdentity(): Map<string, ObservedChild> {
    if (this.#index) return this.#index;
    for (const { target } of this.#observed) target.namespace ??= undefined;
    return (this.#index = new Map(this.#observed.map((child) => [identity(child.target), child])));
  }

  child(target: Target): ObservedChild | undefined {
    const ref = refOf(target);
    // Only the host knows which kinds are cluster-scoped, and it gives those no namespace.
    const find = (namespace: string | undefined) => this.#byIdentity.get(identity({ ...ref, namespace }));
    return find(ref.namespace ?? this.namespace) ?? find(undefined);
  }

  /** In the first call of a pass it may be about the previous spec, so order writes with `after`. */
  state(target: Target): ChildState {
    return this.child(target)?.state ?? "waiting";
  }

  isReady(target: Target): boolean {
    return this.state(target) === "ready";
  }

  /** Whether the object exists and is this parent's. */
  owns(target: Target): boolean {
    return this.child(target)?.owned ?? false;
  }

  /** The body of a child that exists. It needs no `reads` access. */
  live(target: Target): KubeObject | undefined {
    return this.owns(target) ? cluster.get(target) : undefined;
  }
}
