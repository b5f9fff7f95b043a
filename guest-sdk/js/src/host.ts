// The imports: the host's own in a component, and a test cluster's under Node.

import { count, knownKeys, optionalText, text } from "./checks.ts";
import type { Imports, LogLevel, Query as RawQuery, ReadFailure } from "./contract.ts";
import { ReadError } from "./errors.ts";
import { parseJson, stringifyJson, type Json } from "./json.ts";
import { refOf, type Kind, type KubeObject, type Target } from "./objects.ts";

let current: () => Imports | undefined = () => undefined;

export function provideImports(source: () => Imports | undefined): void {
  current = source;
}

function imports(): Imports {
  const found = current();
  if (!found) throw new Error("the cluster, the log and entropy can be used only while a hook runs");
  return found;
}

function read<T>(attempt: () => T): T {
  try {
    return attempt();
  } catch (error) {
    const failure = (error as { payload?: ReadFailure }).payload;
    throw failure ? new ReadError(failure.tag, failure.val) : error;
  }
}

export interface Query extends Kind {
  /** By default the parent's, and `*` for all. */
  namespace?: string | undefined;
  /** As for `kubectl --selector`. */
  labelSelector?: string;
  /** Options that a later host adds to the contract. */
  extra?: Json;
}

const QUERY_OPTIONS = ["apiVersion", "kind", "namespace", "labelSelector", "extra"];
const RESOURCE_PARTS = ["spec", "status", "crd"];

function scopeOf(namespace: string | undefined): RawQuery["scope"] {
  if (namespace == null) return { tag: "parent-namespace" };
  return namespace === "*" ? { tag: "all-namespaces" } : { tag: "namespace", val: text("namespace", namespace) };
}

/** Reads from the host's cache. When an answer changes, even an empty one, the parent is reconciled again. */
export const cluster = {
  get(target: Target): KubeObject | undefined {
    const json = read(() => imports().get(refOf(target)));
    return json === null ? undefined : (parseJson(json) as unknown as KubeObject);
  },

  /** In order of namespace, then name. The query may be a resource, or have one spread into it. */
  select(query: Query): KubeObject[] {
    knownKeys("a query", query, QUERY_OPTIONS, RESOURCE_PARTS);
    const raw = {
      apiVersion: text("a query's apiVersion", query.apiVersion),
      kind: text("a query's kind", query.kind),
      scope: scopeOf(query.namespace),
      labelSelector: text("labelSelector", query.labelSelector ?? ""),
      extra: optionalText(query.extra),
    };
    return read(() => imports().select(raw)).map((json) => parseJson(json) as unknown as KubeObject);
  },
};

export function show(value: unknown): string {
  try {
    return typeof value === "object" && !(value instanceof Error) ? stringifyJson(value) : String(value);
  } catch {
    return Object.prototype.toString.call(value);
  }
}

/** Joins the parts as `console.log` does, with `%s` and its like filled in. */
export function formatLine([first = "", ...rest]: unknown[]): string {
  const fill = (code: string): string => (code === "%%" ? "%" : rest.length > 0 ? show(rest.shift()) : code);
  const start = typeof first === "string" && rest.length > 0 ? first.replace(/%[sdifjoO%]/g, fill) : show(first);
  return [start, ...rest.map(show)].join(" ").toWellFormed();
}

function logger(level: LogLevel): (...parts: unknown[]) => void {
  return (...parts) => imports().log(level, formatLine(parts));
}

/** The plugin's log. In a component, `console` writes to it too. */
export const log = { debug: logger("debug"), info: logger("info"), warn: logger("warn"), error: logger("error") };

/** Secure random bytes. They differ on every call, so they belong in a child that is written once. */
export function randomBytes(length: number): Uint8Array {
  return imports().bytes(count("the length", length));
}
