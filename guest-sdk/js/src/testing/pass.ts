// A model of the host's pass over one parent.

import { randomBytes } from "node:crypto";

import type { Answer, Child, ChildState, ObjectRef, ObservedChild } from "../contract.ts";
import { PluginError } from "../errors.ts";
import { canonicalJson, parseJson } from "../json.ts";
import { allows, type Manifest, type Verb } from "../manifest.ts";
import { identity, refOf, type KubeObject } from "../objects.ts";
import { foldStringData, merge, reapply, type Entry, type Store } from "./store.ts";

export interface World {
  manifest: Manifest;
  store: Store;
  writes: string[];
  autoReady: boolean;
}

interface Listed extends Child {
  ref: ObjectRef;
  body: KubeObject;
}

const MAX_IDLE_CALLS = 8;
const NEED_A_CONTROLLER = "Deployment StatefulSet DaemonSet ReplicaSet Job Pod Ingress PersistentVolumeClaim".split(
  " ",
);
const RETAINED_KINDS = ["Namespace", "CustomResourceDefinition", "PersistentVolume", "PersistentVolumeClaim"];
const UNWRITTEN: ChildState[] = ["waiting", "invalid", "conflict", "retrying", "terminating"];

export const label = ({ kind, name }: ObjectRef): string => `${kind}/${name}`;

export function isGranted(manifest: Manifest, verb: Verb, target: ObjectRef, home: string | undefined): boolean {
  const staysHome = home === undefined || target.namespace === undefined || target.namespace === home;
  return (
    (staysHome || manifest.access?.crossNamespace === true) && allows(manifest.access?.objects ?? [], verb, target)
  );
}

export class Pass {
  readonly #world: World;
  readonly #parent: ObjectRef;
  #listed: Listed[] = [];
  /** Whether it has written a child. */
  wrote = false;

  constructor(world: World, parent: ObjectRef) {
    this.#world = world;
    this.#parent = parent;
  }

  /** Calls and writes until an answer leaves nothing to write. `call` gives no answer once teardown is done. */
  async converge(
    call: (children: ObservedChild[]) => Promise<Answer | undefined>,
    isLeaving: boolean,
  ): Promise<Answer | undefined> {
    const written = new Set<string>();
    for (let idle = 0; idle < MAX_IDLE_CALLS; idle++) {
      const before = canonicalJson(this.observe());
      const answer = await call(this.observe());
      if (!answer) return undefined;
      this.#listed = this.#check(answer);
      const wave = this.#listed.filter((child) => this.#isDue(child)).filter((child) => this.#write(child));
      if (wave.length === 0 && canonicalJson(this.observe()) === before) {
        // What `finalize` leaves out goes once it is done.
        if (!isLeaving) this.#prune(answer);
        return answer;
      }
      const known = written.size;
      for (const child of wave) written.add(identity(child.ref));
      if (written.size > known) idle = 0;
    }
    throw new PluginError("NotSettling", "the plugin's answer changes with every call");
  }

  observe(): ObservedChild[] {
    const refs = [...this.owned().map((entry) => refOf(entry.object)), ...this.#listed.map((child) => child.ref)];
    return [...new Map(refs.map((ref) => [identity(ref), ref])).values()].map((target) => {
      const entry = this.#world.store.find(target);
      const owned = this.#owns(entry);
      return { target, ...this.#stateOf(target), owned, retained: owned && entry?.mark?.retained === true };
    });
  }

  /** The first required child that is not ready, a stuck one before any other. */
  trouble(): { isStuck: boolean; reason: string; message: string } | undefined {
    const unready = this.#required()
      .map(({ ref }) => ({ ref, ...this.#stateOf(ref) }))
      .filter(({ state }) => state !== "ready");
    const stuck = unready.find(({ state }) => state === "failed" || state === "conflict");
    const first = stuck ?? unready[0];
    const reason = !stuck ? "Progressing" : stuck.state === "failed" ? "ChildFailed" : "ChildConflict";
    return (
      first && { isStuck: first === stuck, reason, message: `${label(first.ref)}: ${first.message || first.state}` }
    );
  }

  owned(): Entry[] {
    return this.#world.store.all().filter((entry) => this.#owns(entry));
  }

  deleteChildren(unless: (ref: ObjectRef) => boolean = () => false): void {
    for (const { object, mark } of this.owned()) {
      if (!mark?.retained && !unless(refOf(object))) this.#delete(refOf(object));
    }
  }

  #owns(entry: Entry | undefined): boolean {
    return entry?.mark?.owner === identity(this.#parent);
  }

  #find(ref: ObjectRef): Listed | undefined {
    return this.#listed.find((child) => identity(child.ref) === identity(ref));
  }

  #required(): Listed[] {
    const isAbsentKeep = ({ write, ref }: Listed) => write === "keep" && !this.#owns(this.#world.store.find(ref));
    return this.#listed.filter((child) => !child.bestEffort && !isAbsentKeep(child));
  }

  #check(answer: Answer): Listed[] {
    const { store, manifest } = this.#world;
    const home = this.#parent.namespace;
    const listed = answer.children.map((child) => {
      const body = foldStringData(parseJson(child.object) as unknown as KubeObject);
      return {
        ...child,
        body,
        ref: store.resolve(body, home),
        after: child.after.map((it) => store.resolve(it, home)),
      };
    });
    const keys = listed.map((child) => identity(child.ref));
    for (const [index, { ref, write, adopt, after }] of listed.entries()) {
      const refuse = (reason: string, why: string): never => {
        throw new PluginError(reason, `${label(ref)} ${why}`);
      };
      const isOurs = this.#owns(store.find(ref)) || identity(ref) === identity(this.#parent);
      const verbs: Verb[] = write.startsWith("patch")
        ? isOurs
          ? []
          : ["patch"]
        : adopt
          ? ["write", "adopt"]
          : ["write"];
      const denied = verbs.find((verb) => !isGranted(manifest, verb, ref, home));
      if (denied) refuse("AccessDenied", `needs ${denied} access, which the plugin does not ask for`);
      if (!ref.namespace && !store.isClusterScoped(ref)) refuse("InvalidChild", "needs a namespace");
      if (keys.indexOf(identity(ref)) !== index) refuse("DuplicateChild", "is listed twice");
      const unlisted = after.find((sibling) => !keys.includes(identity(sibling)));
      if (unlisted) refuse("InvalidChild", `is after ${label(unlisted)}, which is not listed`);
    }
    return listed;
  }

  #isDue(child: Listed): boolean {
    return child.after.every((sibling) => this.#stateOf(sibling).state === "ready");
  }

  /** What the object would be after this child's write. Undefined if the child calls for none. */
  #outcome(child: Listed, entry: Entry | undefined): KubeObject | undefined {
    const { write, body } = child;
    if (write === "keep" || write === "remove" || (write === "ensure" && entry)) return undefined;
    if (write === "patch") return entry && merge(entry.object, { ...body, status: undefined });
    if (write === "patch-status") return entry && merge(entry.object, { status: body.status });
    if (this.#isTaken(child, entry)) return undefined;
    const generated = child.generate.map(({ key, length, revision }) => {
      const kept = entry?.mark?.revisions[key] === revision ? entry.object.data?.[key] : undefined;
      return [key, kept ?? btoa(randomBytes(length).toString("hex").slice(0, length))];
    });
    const object = reapply(entry?.object as KubeObject, entry?.mark?.applied, body);
    return merge(object, {
      status: entry?.object.status ?? null,
      ...(generated.length > 0 && { data: Object.fromEntries(generated) }),
    });
  }

  #isTaken({ write, adopt }: Listed, entry: Entry | undefined): boolean {
    return (write === "apply" || write === "replace") && !!entry && !this.#owns(entry) && !(adopt && !entry.mark);
  }

  #stateOf(ref: ObjectRef): { state: ChildState; message: string } {
    const [entry, child] = [this.#world.store.find(ref), this.#find(ref)];
    if (child?.write === "remove") return { state: this.#owns(entry) ? "waiting" : "ready", message: "" };
    if (!entry || (child?.write === "keep" && !this.#owns(entry))) return { state: "waiting", message: "" };
    if (child && this.#isTaken(child, entry)) return { state: "conflict", message: "it is not this parent's" };
    const outcome = child && this.#outcome(child, entry);
    const differs = outcome && canonicalJson(this.#world.store.defaulted(outcome)) !== canonicalJson(entry.object);
    if (differs) return { state: "waiting", message: "" };
    if (child?.readiness) return { state: child.readiness, message: "" };
    const isSlow = NEED_A_CONTROLLER.includes(ref.kind) && !this.#world.autoReady;
    return entry.health ?? { state: isSlow ? "progressing" : "ready", message: "" };
  }

  #write(child: Listed): boolean {
    const { store } = this.#world;
    const { ref, write, removal, generate } = child;
    const entry = store.find(ref);
    if (write === "remove" && this.#owns(entry)) return this.#delete(ref);
    const outcome = this.#outcome(child, entry);
    if (!outcome) return false;
    const isPatch = write.startsWith("patch");
    const changed = store.put(ref, outcome) || (!isPatch && !this.#owns(entry));
    if (!isPatch) {
      const byKind = RETAINED_KINDS.includes(ref.kind) || generate.length > 0;
      store.find(ref)!.mark = {
        owner: identity(this.#parent),
        applied: child.body,
        retained: removal === "retain" || (removal === "by-kind" && byKind),
        revisions: Object.fromEntries(generate.map(({ key, revision }) => [key, revision])),
      };
    }
    return changed && this.#record(isPatch ? write : "apply", ref);
  }

  #prune({ pruning }: Answer): void {
    if (pruning === "unlisted" && this.#listed.length === 0 && this.owned().some(({ mark }) => !mark?.retained)) {
      throw new PluginError(
        "EmptyAnswer",
        'the answer lists no child: to remove them all, call out.pruning("allow-empty")',
      );
    }
    if (pruning === "hold" || this.#required().some(({ ref }) => UNWRITTEN.includes(this.#stateOf(ref).state))) return;
    this.deleteChildren((ref) => this.#find(ref) !== undefined);
  }

  #delete(ref: ObjectRef): true {
    this.#world.store.remove(ref);
    return this.#record("delete", ref);
  }

  #record(verb: string, ref: ObjectRef): true {
    this.#world.writes.push(`${verb} ${label(ref)}`);
    this.wrote = true;
    return true;
  }
}
