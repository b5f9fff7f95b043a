// The manifest of wit/manifest.schema.json, and the access rules in it.

import type { Operation } from "./contract.ts";
import type { ObjectRef } from "./contract.ts";
import type { JsonObject } from "./json.ts";
import { groupOf, type Kind } from "./objects.ts";

export type Verb = "read" | "write" | "adopt" | "patch" | "review" | "mutate" | "*";

export interface AccessRule {
  group: string;
  kind: string;
  verbs: Verb[];
  names?: string[];
  namespaces?: string[];
}

export interface ParentEntry extends Kind {
  role?: "owner" | "decorator";
  labelSelector?: string;
  annotationSelector?: string;
  finalize?: boolean;
}

export interface Manifest {
  name: string;
  version: string;
  hooks: ("reconcile" | "finalize" | "review")[];
  parents?: ParentEntry[];
  crds?: JsonObject[];
  access?: { objects?: AccessRule[]; crossNamespace?: boolean };
  configSchema?: JsonObject;
  policy?: { operations?: Operation[]; subresources?: string[]; reads?: AccessRule[] };
}

/** `"Secret"`, `"apps/Deployment"`, `"apps/*"`, `"*"`, a resource, or one of these narrowed. */
export type Objects = string | Kind | { of: string | Kind; names?: string[]; namespaces?: string[] };

function groupAndKind(kind: string | Kind): [string, string] {
  if (typeof kind !== "string") return [groupOf(kind), kind.kind];
  const slash = kind.indexOf("/");
  return slash < 0 ? [kind === "*" ? "*" : "", kind] : [kind.slice(0, slash), kind.slice(slash + 1)];
}

export function rulesFor(verbs: Verb[], list: Objects[] = []): AccessRule[] {
  return list.map((objects) => {
    const {
      of,
      names = [],
      namespaces = [],
    } = typeof objects === "object" && "of" in objects ? objects : { of: objects };
    const [group, kind] = groupAndKind(of);
    return { group, kind, verbs, names, namespaces };
  });
}

/** One rule for each set of objects, in a fixed order. */
export function mergeRules(rules: AccessRule[]): AccessRule[] {
  const merged = new Map<string, AccessRule>();
  for (const rule of rules) {
    const key = [rule.group, rule.kind, rule.names, rule.namespaces].join("\0");
    merged.set(key, { ...rule, verbs: [...new Set([...(merged.get(key)?.verbs ?? []), ...rule.verbs])].sort() });
  }
  return [...merged].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, rule]) => rule);
}

export function allows(rules: AccessRule[], verb: Verb, target: ObjectRef): boolean {
  const matches = (pattern: string, value: string): boolean => pattern === "*" || pattern === value;
  const lists = (names: string[] = [], name = ""): boolean => names.length === 0 || names.includes(name);
  return rules.some(
    (rule) =>
      rule.verbs.some((granted) => matches(granted, verb)) &&
      matches(rule.group, groupOf(target)) &&
      matches(rule.kind, target.kind) &&
      lists(rule.names, target.name) &&
      lists(rule.namespaces, target.namespace),
  );
}
