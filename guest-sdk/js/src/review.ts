// What a policy is asked, and what it answers.

import { optionalJson, text } from "./checks.ts";
import type { ObjectRef, Operation, Origin, Request, Verdict as RawVerdict } from "./contract.ts";
import { canonicalJson, stringifyJson, type Json } from "./json.ts";
import { refOf, type KubeObject } from "./objects.ts";
import type { Resource } from "./resource.ts";

export interface UserInfo {
  username?: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[]>;
}

export class Review<Config = unknown> {
  readonly origin: Origin;
  readonly operation: Operation;
  readonly target: ObjectRef;
  readonly subresource: string | undefined;
  /** The object as it would be stored. A delete has none. */
  readonly object: KubeObject | undefined;
  readonly oldObject: KubeObject | undefined;
  readonly user: UserInfo | undefined;
  readonly config: Config;
  readonly now: Date;
  /** Input that a later host adds to the contract. */
  readonly extra: Json | undefined;

  constructor(request: Request, config: Config) {
    this.origin = request.origin;
    this.operation = request.operation;
    this.target = refOf(request.target);
    this.subresource = request.subresource ?? undefined;
    this.object = optionalJson(request.object) as KubeObject | undefined;
    this.oldObject = optionalJson(request.oldObject) as KubeObject | undefined;
    this.user = optionalJson(request.user) as UserInfo | undefined;
    this.config = config;
    this.now = new Date(Number(request.now));
    this.extra = optionalJson(request.extra);
  }

  /** The decoded spec, unless an update leaves it alone: an invalid object must still be able to lose its finalizers. */
  changedSpec<Spec>(kind: Resource<Spec>): Spec | undefined {
    const { object, oldObject } = this;
    if (!object || (oldObject && canonicalJson(oldObject.spec) === canonicalJson(object.spec))) return undefined;
    return specOf(kind, object);
  }
}

/** The spec of any object of a kind, decoded. */
export function specOf<Spec>(kind: Resource<Spec>, object: KubeObject): Spec {
  return kind.spec ? kind.spec.decode(object.spec ?? {}, "spec") : object.spec;
}

/** A policy's answer. It allows the request unless it is denied. */
export class Verdict {
  readonly #raw: RawVerdict;

  constructor(raw: RawVerdict) {
    this.#raw = raw;
  }

  deny(violation: string): void {
    this.#raw.violations.push(text("a violation", violation));
  }

  warn(warning: string): void {
    this.#raw.warnings.push(text("a warning", warning));
  }

  /** At admission, stores this instead of the requested object. It needs `mutates` access. */
  mutate(object: KubeObject): void {
    this.#raw.mutated = stringifyJson(object);
  }

  /** Options that a later host adds to the contract. */
  extra(options: Json): void {
    this.#raw.extra = stringifyJson(options);
  }
}
