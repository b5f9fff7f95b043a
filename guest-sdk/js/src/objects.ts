import { text } from "./checks.ts";
import type { ObjectRef } from "./contract.ts";

export interface Metadata {
  name: string;
  namespace?: string;
  uid?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  [field: string]: unknown;
}

/** A Kubernetes object as plain data. */
export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- the SDK knows no kind's fields
  [field: string]: any;
}

/** Names a kind. */
export interface Kind {
  apiVersion: string;
  kind: string;
}

/** Whatever names an object: a reference, the parent, or the object itself. */
export type Target = ObjectRef | KubeObject;

/** The identity of a target. */
export function refOf(target: Target): ObjectRef {
  const { namespace, name } = "metadata" in target ? target.metadata : target;
  return {
    apiVersion: text("a target's apiVersion", target.apiVersion),
    kind: text("a target's kind", target.kind),
    namespace: namespace ? text("a target's namespace", namespace) : undefined,
    name: text("a target's name", name),
  };
}

export function groupOf({ apiVersion }: Kind): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

export function isSameKind(a: Kind, b: Kind): boolean {
  return a.kind === b.kind && groupOf(a) === groupOf(b);
}

/** A key that sorts by group, kind, namespace and name. */
export function identity(ref: ObjectRef, defaultNamespace = ""): string {
  return [groupOf(ref), ref.kind, ref.namespace ?? defaultNamespace, ref.name].join("\0");
}

/** A condition as it is stored in an object's status. */
export interface StoredCondition {
  type: string;
  status: "True" | "False" | "Unknown";
  reason?: string;
  message?: string;
}

export function conditionOf(object: KubeObject, type: string): StoredCondition | undefined {
  const conditions: unknown = object.status?.conditions;
  return Array.isArray(conditions) ? (conditions as StoredCondition[]).find((it) => it?.type === type) : undefined;
}

export function conditionStatus(status: boolean | null | undefined): StoredCondition["status"] {
  return status == null ? "Unknown" : status ? "True" : "False";
}
