// The answer of a call.

import { count, knownKeys, oneOf, optionalText, text } from "./checks.ts";
import { ORPHANINGS, PRUNINGS, READINESSES, REMOVALS, WRITE_MODES } from "./contract.ts";
import type { Answer, Child, ObjectRef, Orphaning, Pruning, Readiness, Removal, WriteMode } from "./contract.ts";
import { parseJson, stringifyJson, type Json } from "./json.ts";
import { conditionOf, conditionStatus, refOf, type KubeObject, type Target } from "./objects.ts";
import type { Parent } from "./parent.ts";

/** The contract says what each option means. */
export interface ChildOptions {
  write?: WriteMode;
  /** Listed siblings that must be ready before this child is written. */
  after?: Target[];
  bestEffort?: boolean;
  adopt?: boolean;
  removal?: Removal;
  orphanDependents?: Orphaning;
  /** Paths of fields that another manager may take, such as `spec.replicas`. */
  yields?: string[];
  /** Overrides the host's readiness rules. */
  readiness?: Readiness;
  /** Keys of a Secret for which the host makes up a value, of 32 characters by default. */
  generate?: { key: string; length?: number; revision?: string }[];
  /** Options that a later host adds to the contract. */
  extra?: Json;
}

export interface Event {
  warning?: boolean;
  /** One word in camel case. */
  reason: string;
  message?: string;
}

export interface Condition {
  type: string;
  /** `Unknown` when it is left out. */
  status?: boolean | undefined;
  /** One word in camel case. */
  reason: string;
  message?: string;
  /** Recorded only if the stored condition has another status or reason. */
  event?: Event;
}

const CHILD_OPTIONS = "write after bestEffort adopt removal orphanDependents yields readiness generate extra".split(
  " ",
);

function entry(object: string, options: ChildOptions): Child {
  knownKeys("a child", options, CHILD_OPTIONS);
  const { after = [], yields = [], generate = [], readiness } = options;
  if (![after, yields, generate].every(Array.isArray)) throw new TypeError("after, yields and generate must be arrays");
  return {
    object,
    write: oneOf("write", options.write ?? "apply", WRITE_MODES),
    after: after.map(refOf),
    bestEffort: Boolean(options.bestEffort),
    adopt: Boolean(options.adopt),
    removal: oneOf("removal", options.removal ?? "by-kind", REMOVALS),
    orphanDependents: oneOf("orphanDependents", options.orphanDependents ?? "never", ORPHANINGS),
    yields: yields.map((path) => text("a path in yields", path)),
    readiness: readiness == null ? null : oneOf("readiness", readiness, READINESSES),
    generate: generate.map(({ key, length = 32, revision = "" }) => ({
      key: text("a generated key", key),
      length: count("a generated key's length", length),
      revision: text("a generated key's revision", revision),
    })),
    extra: optionalText(options.extra),
  };
}

/** Made in the build, so that a child without options costs a call no checks. */
const PLAIN_CHILD = entry("", {});

/** The host refuses an object that has no identity, and says what it lacks. */
function lenientRef(object: unknown): ObjectRef {
  const { apiVersion, kind, metadata } = Object(object) as Partial<KubeObject>;
  const word = (value: unknown): string => (typeof value === "string" ? value : "");
  const namespace = word(metadata?.namespace) || undefined;
  return { apiVersion: word(apiVersion), kind: word(kind), namespace, name: word(metadata?.name) };
}

function withIdentity(target: Target, fields: { metadata?: object } = {}): KubeObject {
  const { apiVersion, kind, namespace, name } = refOf(target);
  return { ...fields, apiVersion, kind, metadata: { ...fields.metadata, namespace, name } };
}

function eventEntry({ warning, reason, message = "" }: Event): Answer["events"][number] {
  return {
    warning: Boolean(warning),
    reason: text("an event's reason", reason),
    message: text("an event's message", message),
  };
}

/** All that should hold for one parent. A child that is not listed is pruned. */
export class Desired<Status = unknown> {
  readonly #parent: Parent;
  readonly #answer: Answer = {
    children: [],
    pruning: "unlisted",
    status: null,
    conditions: [],
    events: [],
    wakeAt: null,
    extra: null,
  };
  readonly #conditions = new Map<string, { entry: Answer["conditions"][number]; events: Answer["events"] }>();
  #listed: ObjectRef[] = [];
  #keepsRest = false;

  constructor(parent: Parent) {
    this.#parent = parent;
  }

  /** Lists a child as it is now, and returns its identity. Its namespace is by default the parent's. */
  add(object: KubeObject, options?: ChildOptions): ObjectRef {
    const json = stringifyJson(object);
    return this.#list(lenientRef(object), options ? entry(json, options) : { ...PLAIN_CHILD, object: json });
  }

  /** Lists a child as text that goes to the host unchecked. */
  addRaw(json: string, options: ChildOptions = {}): ObjectRef {
    let object: Json = null;
    try {
      object = parseJson(json);
    } catch {
      // The host reports it.
    }
    return this.#list(lenientRef(object), entry(text("a raw child", json), options));
  }

  /** Leaves a child as it is, present or not: no create, no change, no pruning. */
  keep(target: Target, options: ChildOptions = {}): ObjectRef {
    return this.add(withIdentity(target), { ...options, write: "keep" });
  }

  /** Deletes a child, also while pruning is held. It is ready once it is gone. */
  remove(target: Target, options: ChildOptions = {}): ObjectRef {
    return this.add(withIdentity(target), { ...options, write: "remove" });
  }

  /** Sets some fields of an existing object, and removes those given as `null`. */
  patch(target: Target, fields: object, options: ChildOptions = {}): ObjectRef {
    return this.add(withIdentity(target, fields), { ...options, write: "patch" });
  }

  /** Like `patch`, for the status of an object that is not the parent. */
  patchStatus(target: Target, status: object, options: ChildOptions = {}): ObjectRef {
    return this.add({ ...withIdentity(target), status }, { ...options, write: "patch-status" });
  }

  /** Keeps every existing child that the finished answer does not list. */
  keepRest(): void {
    this.#keepsRest = true;
  }

  /** Forgets the children listed so far, keeps those that exist, and holds pruning. */
  freeze(): void {
    this.#answer.children = [];
    this.#listed = [];
    this.keepRest();
    this.pruning("hold");
  }

  /** What becomes of children that are not listed. */
  pruning(pruning: Pruning): void {
    this.#answer.pruning = oneOf("pruning", pruning, PRUNINGS);
  }

  /** The parent's whole status, except for its conditions. A decorator sets none. */
  status(status: Status): void {
    this.#answer.status = stringifyJson(status);
  }

  /** Sets the status as text that goes to the host unchecked. */
  statusRaw(json: string): void {
    this.#answer.status = text("a raw status", json);
  }

  /** Replaces an earlier one of its type. A plugin that sets `Ready` owns the conditions. */
  condition({ type, status, reason, message = "", event }: Condition): void {
    if (status != null && typeof status !== "boolean") {
      throw new TypeError("a condition's status must be true, false, or left out for Unknown");
    }
    const stored = conditionOf(this.#parent.object, type);
    const isNews = stored?.status !== conditionStatus(status) || stored.reason !== reason;
    const entry = {
      type: text("a condition's type", type),
      status: status ?? null,
      reason: text("a condition's reason", reason),
      message: text("a condition's message", message),
    };
    this.#conditions.set(type, { entry, events: event && isNews ? [eventEntry(event)] : [] });
  }

  /** Records an event if this pass writes anything. */
  event(event: Event): void {
    this.#answer.events.push(eventEntry(event));
  }

  /** Asks for a call at this time, whether or not anything changes. The earliest time wins. */
  wakeAt(time: Date | number): void {
    if (!Number.isFinite(Number(time))) throw new RangeError(`wakeAt takes a Date or milliseconds, but got ${time}`);
    const instant = BigInt(Math.min(Math.max(0, Math.ceil(Number(time))), Number.MAX_SAFE_INTEGER));
    if (this.#answer.wakeAt === null || instant < this.#answer.wakeAt) this.#answer.wakeAt = instant;
  }

  /** Options that a later host adds to the contract. */
  extra(options: Json): void {
    this.#answer.extra = stringifyJson(options);
  }

  #list(ref: ObjectRef, child: Child): ObjectRef {
    this.#answer.children.push(child);
    this.#listed.push(ref);
    return ref;
  }

  static finish(out: Desired<never>): Answer {
    if (out.#keepsRest) {
      const listed = new Set(out.#listed.map((ref) => out.#parent.child(ref)));
      const rest = out.#parent.children.filter((child) => child.owned && !child.retained && !listed.has(child));
      for (const child of rest) out.keep(child.target);
    }
    const answer = out.#answer;
    for (const { entry, events } of out.#conditions.values()) {
      answer.conditions.push(entry);
      answer.events.push(...events);
    }
    return answer;
  }
}
