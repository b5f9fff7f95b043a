// The types of wit/plugin.wit, in the form in which the engine passes them.

export interface ObjectRef {
  apiVersion: string;
  kind: string;
  /** By default the parent's. */
  namespace?: string | undefined;
  name: string;
}

export const WRITE_MODES = ["apply", "replace", "ensure", "patch", "patch-status", "keep", "remove"] as const;
export const REMOVALS = ["by-kind", "delete", "delete-after-finalize", "retain"] as const;
export const ORPHANINGS = ["never", "on-replace", "always"] as const;
export const READINESSES = ["progressing", "ready", "failed"] as const;
export const PRUNINGS = ["unlisted", "allow-empty", "hold"] as const;
export const LOG_LEVELS = ["debug", "info", "warn", "error"] as const;

export type WriteMode = (typeof WRITE_MODES)[number];
export type Removal = (typeof REMOVALS)[number];
export type Orphaning = (typeof ORPHANINGS)[number];
export type Readiness = (typeof READINESSES)[number];
export type Pruning = (typeof PRUNINGS)[number];
export type LogLevel = (typeof LOG_LEVELS)[number];
export type ChildState = Readiness | "waiting" | "invalid" | "conflict" | "retrying" | "terminating";
export type Departure = "deleted" | "deselected";
export type Operation = "create" | "update" | "delete" | "connect";
export type Origin = "admission" | "plugin" | "audit";

export interface ObservedChild {
  target: ObjectRef;
  state: ChildState;
  /** The cause of the state. */
  message: string;
  /** The object exists and is this parent's. */
  owned: boolean;
  /** It is owned, and stays when it is no longer listed. */
  retained: boolean;
}

export interface Observed {
  parent: string;
  children: ObservedChild[];
  config: string;
  now: bigint;
  extra: string | null;
}

export interface Child {
  object: string;
  write: WriteMode;
  after: ObjectRef[];
  bestEffort: boolean;
  adopt: boolean;
  removal: Removal;
  orphanDependents: Orphaning;
  yields: string[];
  readiness: Readiness | null;
  generate: { key: string; length: number; revision: string }[];
  extra: string | null;
}

export interface Answer {
  children: Child[];
  pruning: Pruning;
  status: string | null;
  conditions: { type: string; status: boolean | null; reason: string; message: string }[];
  events: { warning: boolean; reason: string; message: string }[];
  wakeAt: bigint | null;
  extra: string | null;
}

export type Teardown = { tag: "pending"; val: Answer } | { tag: "done" };

export interface Failure {
  reason: string;
  message: string;
  transient: boolean;
}

export interface Query {
  apiVersion: string;
  kind: string;
  scope: { tag: "parent-namespace" | "all-namespaces" } | { tag: "namespace"; val: string };
  labelSelector: string;
  extra: string | null;
}

export interface ReadFailure {
  tag: "denied" | "unknown-kind" | "malformed";
  val: string;
}

export interface Request {
  origin: Origin;
  operation: Operation;
  target: ObjectRef;
  subresource: string | null;
  object: string | null;
  oldObject: string | null;
  user: string | null;
  config: string;
  now: bigint;
  extra: string | null;
}

export interface Verdict {
  violations: string[];
  warnings: string[];
  mutated: string | null;
  extra: string | null;
}

/** The world's imports. A read that fails throws an error whose `payload` is a `ReadFailure`. */
export interface Imports {
  get(target: ObjectRef): string | null;
  select(query: Query): string[];
  log(level: LogLevel, message: string): void;
  bytes(count: number): Uint8Array;
}
