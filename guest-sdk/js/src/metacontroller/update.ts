// Metacontroller's five update methods, in terms of write modes.

import type { ObjectRef } from "../contract.ts";
import type { Desired } from "../desired.ts";
import { base64, hash, utf8 } from "../helpers.ts";
import { canonicalJson, isJsonObject, parseJson } from "../json.ts";
import { identity, refOf, type KubeObject } from "../objects.ts";
import type { Parent } from "../parent.ts";
import { parseSelector } from "../selector.ts";
import { DECORATOR_ANNOTATION, UID_LABEL } from "./observe.ts";
import { hookFailed, isOf, type ChildKind, type Controller, type Loose } from "./settings.ts";

const LAST_APPLIED = "metacontroller.k8s.io/last-applied-configuration";
const DIGEST = "metacontroller.pintle.dev/digest";

/** A child in the hook's response. */
interface Wanted {
  kind: ChildKind;
  ref: ObjectRef;
  body: KubeObject;
  live: KubeObject | undefined;
  /** Only for the methods that ask whether a child differs. */
  digest: string | undefined;
  /** It exists in another form. */
  isStale: boolean;
}

const isRolling = ({ method }: ChildKind): boolean => method.startsWith("Rolling");
const label = ({ kind, name }: ObjectRef): string => `${kind}/${name}`;

/** Returns the condition `Updated`, if a method is a rolling one. */
export function listChildren(
  parent: Parent,
  controller: Controller,
  selector: string,
  bodies: Loose[],
  observed: Map<string, KubeObject>,
  out: Desired,
): Loose | undefined {
  const wanted = bodies.map((body) => readChild(parent, controller, selector, body, observed));
  const rolling = wanted.filter((child) => isRolling(child.kind));
  const next = rolling.find((child) => child.isStale);
  const obstacle = rolling
    .filter((child) => !child.isStale)
    .map(trouble)
    .find(Boolean);
  for (const child of wanted) {
    list(parent, child, child.isStale && (child.kind.method === "Recreate" || (!obstacle && child === next)), out);
  }

  const listed = new Set(wanted.map((child) => identity(child.ref)));
  for (const [key, live] of observed) {
    if (listed.has(key)) continue;
    if (parent.owns(live)) out.remove(live);
    // Only a child can be removed.
    else if (!live.metadata.deletionTimestamp)
      out.add(stub(live), { adopt: true, removal: "delete", bestEffort: true });
  }
  out.pruning("allow-empty");

  if (!controller.children.some(isRolling)) return undefined;
  if (obstacle) return { type: "Updated", status: "False", reason: "RolloutWaiting", message: obstacle };
  if (next)
    return { type: "Updated", status: "False", reason: "RolloutProgressing", message: `${label(next.ref)} is next` };
  return { type: "Updated", status: "True", reason: "OnLatestRevision" };
}

function stub({ apiVersion, kind, metadata: { namespace, name } }: KubeObject): KubeObject {
  return { apiVersion, kind, metadata: { namespace, name } };
}

function list(parent: Parent, { kind, ref, body, live, digest, isStale }: Wanted, isDue: boolean, out: Desired): void {
  const annotations = { ...body.metadata.annotations, ...(digest && { [DIGEST]: digest }) };
  const object = { ...body, metadata: { ...body.metadata, namespace: ref.namespace, annotations } };
  const [{ method }, removal] = [kind, "delete" as const];
  if (!live) {
    out.add(object, { removal });
  } else if (live.metadata.deletionTimestamp) {
    out.keep(live);
  } else if (method === "InPlace" || (method === "RollingInPlace" && (isDue || !isStale))) {
    out.add(object, { adopt: true, removal });
  } else if (!parent.owns(live)) {
    // With no fields, the adoption changes nothing but the marks.
    out.add(stub(live), { adopt: true, removal });
  } else if (isDue) {
    out.remove(live);
  } else if (method.endsWith("Recreate") && !isStale && live.metadata.annotations?.[DIGEST] === digest) {
    out.add(object, { write: "replace", removal });
  } else {
    out.keep(live);
  }
}

/** Why a rollout may not go on past this child. */
function trouble({ kind, ref, live }: Wanted): string | undefined {
  if (!live || live.metadata.deletionTimestamp) return `${label(ref)} is being created`;
  const seen = live.status?.observedGeneration;
  if (kind.method === "RollingInPlace" && seen && seen < (live.metadata.generation ?? 0)) {
    return `${label(ref)} has not been seen by its controller`;
  }
  const failed = kind.checks.find((check) => !contains(live.status?.conditions, [check]));
  return failed && `${label(ref)} fails the check of its condition ${failed.type}`;
}

function readChild(
  parent: Parent,
  controller: Controller,
  selector: string,
  given: Loose | null,
  observed: Map<string, KubeObject>,
): Wanted {
  if (![given?.apiVersion, given?.kind, given?.metadata?.name].every((part) => part && typeof part === "string")) {
    hookFailed("a child in the hook's response lacks apiVersion, kind or metadata.name");
  }
  const [ref, body] = [refOf(given as KubeObject), essence(given!)];
  const kind = controller.children.find((each) => isOf(each, ref));
  if (!kind) hookFailed(`the hook returns ${label(ref)}, but the controller has no such child in ${ref.apiVersion}`);
  ref.namespace = kind.namespaced ? (ref.namespace ?? parent.namespace) : undefined;
  const { metadata } = body;
  if (controller.decorator) {
    metadata.annotations = { ...metadata.annotations, [DECORATOR_ANNOTATION]: controller.object.metadata.name };
  } else if (controller.generateSelector) {
    metadata.labels = { [UID_LABEL]: parent.metadata.uid ?? "", ...metadata.labels };
  }
  if (!parseSelector(selector)?.(metadata.labels)) {
    hookFailed(`the labels of ${label(ref)} do not match the parent's selector ${selector}`);
  }
  const live = observed.get(identity(ref));
  if (kind.method === "OnDelete" || kind.method === "InPlace")
    return { kind, ref, body, live, digest: undefined, isStale: false };
  // Anyone who sees a digest of a Secret's values could test guesses against it.
  const digest = hash(ref.kind === "Secret" ? { ...body, data: Object.keys(body.data ?? {}).sort() } : body);
  const isStale =
    !!live && !live.metadata.deletionTimestamp && differs(live, body, digest, given?.metadata.uid != null);
  return { kind, ref, body, live, digest, isStale };
}

/** The server fills in defaults, so this goes by what was last written. */
function differs(live: KubeObject, body: KubeObject, digest: string, isEcho: boolean): boolean {
  const { [DIGEST]: recorded, [LAST_APPLIED]: lastApplied } = live.metadata.annotations ?? {};
  if (isEcho) return canonicalJson(body) !== canonicalJson(essence(live));
  if (recorded) return recorded !== digest || (body.kind === "Secret" && !contains(live.data, body.data ?? {}));
  if (lastApplied === undefined) return !contains(live, body);
  try {
    return canonicalJson(body) !== canonicalJson(essence(parseJson(lastApplied) as Loose));
  } catch {
    return true;
  }
}

/** An object without what never counts as a difference. */
function essence(given: Loose): KubeObject {
  const body = withoutNulls({ ...given, status: null }) as KubeObject;
  const { name, labels = {}, annotations = {}, finalizers = [], ownerReferences = [] } = body.metadata as Loose;
  const parts = {
    labels,
    annotations: withoutNulls({ ...annotations, [DIGEST]: null, [LAST_APPLIED]: null }),
    finalizers: finalizers.filter((each: string) => !each.startsWith("pintle.dev/")),
    ownerReferences: ownerReferences.filter((owner: Loose) => !owner.controller),
  };
  body.metadata = {
    name,
    ...Object.fromEntries(Object.entries(parts).filter(([, part]) => Object.keys(part).length > 0)),
  };
  if (body.kind === "Secret") {
    for (const [key, text] of Object.entries(body.stringData ?? {})) {
      (body.data ??= {})[key] = typeof text === "string" ? base64(utf8(text)) : text;
    }
    delete body.stringData;
  }
  return body;
}

function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isJsonObject(value)) return value;
  const fields = Object.entries(value).filter(([, item]) => item != null);
  return Object.fromEntries(fields.map(([key, item]) => [key, withoutNulls(item)]));
}

function contains(whole: unknown, part: unknown): boolean {
  if (Array.isArray(part))
    return part.every((item) => Array.isArray(whole) && whole.some((each) => contains(each, item)));
  if (isJsonObject(part)) return Object.entries(part).every(([key, item]) => contains((whole as Loose)?.[key], item));
  // The server leaves out an empty value.
  return whole === part || (whole === undefined && !part);
}
