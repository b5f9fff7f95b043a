// Finds a parent's children and related objects as Metacontroller does.

import { InvalidError, PluginError } from "../errors.ts";
import { cluster } from "../host.ts";
import { groupOf, identity, isSameKind, refOf, type Kind, type KubeObject } from "../objects.ts";
import type { Parent } from "../parent.ts";
import { hookFailed, type Controller, type Hook, type Loose, type ScopedKind, type Settings } from "./settings.ts";

export const DECORATOR_ANNOTATION = "metacontroller.k8s.io/decorator-controller";
export const UID_LABEL = "controller-uid";

function selectorText(selector: Loose | undefined): string {
  const expressions = (selector?.matchExpressions ?? []).map(({ key, operator, values }: Loose) => {
    if (operator === "In" || operator === "NotIn") return `${key} ${operator.toLowerCase()} (${values ?? ""})`;
    if (operator === "Exists" || operator === "DoesNotExist") return operator === "Exists" ? key : `!${key}`;
    throw new PluginError("InvalidSelector", "a selector's operator must be one of In, NotIn, Exists, DoesNotExist");
  });
  return [...Object.entries(selector?.matchLabels ?? {}).map((pair) => pair.join("=")), ...expressions].join(",");
}

export function childSelector(parent: Parent, controller: Controller): string {
  if (controller.decorator) return "";
  if (controller.generateSelector) return `${UID_LABEL}=${parent.metadata.uid}`;
  const selector = selectorText(parent.object.spec?.selector);
  if (selector) return selector;
  throw new InvalidError(
    "spec.selector",
    "needs matchLabels or matchExpressions, as the controller generates no selector",
  );
}

/** The parent's own children, those that Metacontroller made for it, and the orphans that it would adopt. */
export function observeChildren(
  parent: Parent,
  controller: Controller,
  labelSelector: string,
): Map<string, KubeObject> {
  const found = new Map<string, KubeObject>();
  for (const { apiVersion, kind } of controller.children) {
    const selected = cluster.select({ apiVersion, kind, namespace: parent.namespace ?? "*", labelSelector });
    const claimed = selected.filter((each) => isClaimed(parent, controller, each)).map(refOf);
    const owned = parent.children.filter((child) => child.owned && isSameKind(child.target, { apiVersion, kind }));
    const refs = new Map([...claimed, ...owned.map((child) => child.target)].map((ref) => [identity(ref), ref]));
    for (const key of [...refs.keys()].sort()) {
      // A list may lag behind what the host knows of one object.
      const live = cluster.get({ ...refs.get(key)!, apiVersion });
      if (live) found.set(key, live);
    }
  }
  return found;
}

function isClaimed({ metadata: parent }: Parent, controller: Controller, { metadata }: KubeObject): boolean {
  const owner = ((metadata.ownerReferences ?? []) as Loose[]).find((each) => each.controller);
  if (controller.decorator) {
    return (
      owner?.uid === parent.uid && metadata.annotations?.[DECORATOR_ANNOTATION] === controller.object.metadata.name
    );
  }
  if (owner) return owner.uid === parent.uid;
  return metadata.uid !== parent.uid && !metadata.deletionTimestamp && !parent.deletionTimestamp;
}

/** The kinds that the rules name, and their objects. */
export function observeRelated(
  parent: Parent,
  rules: Loose[],
  settings: Settings,
  hook?: Hook,
): [Kind[], KubeObject[]] {
  const kinds = rules.map((rule) => kindFor(rule, settings));
  const home = hook?.version === "v1" ? parent.namespace : undefined;
  const objects = rules.flatMap((rule, index) => {
    const kind = kinds[index]!;
    if (home && kind.namespaced && (rule.namespace || home) !== home) {
      hookFailed("a v1 customize hook cannot reach another namespace than its parent's");
    }
    return kind.namespaced || !home ? follow(rule, kind, home ?? rule.namespace) : [];
  });
  return [kinds, objects];
}

function kindFor(rule: Loose | null, { kinds = {} }: Settings): ScopedKind {
  const { apiVersion, resource } = rule ?? {};
  if (typeof apiVersion !== "string" || typeof resource !== "string") {
    hookFailed("a rule of the customize hook needs apiVersion and resource");
  }
  const known = kinds[`${apiVersion}/${resource}`];
  if (known) return { apiVersion, ...known };
  const name = `${resource}.${groupOf({ apiVersion, kind: "" })}`;
  const crd = cluster.get({ apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", name });
  if (!crd) hookFailed(`the customize hook names ${resource} in ${apiVersion}, which is not served`);
  return { apiVersion, kind: crd.spec.names.kind, namespaced: crd.spec.scope !== "Cluster" };
}

function follow(rule: Loose, { apiVersion, kind, namespaced }: ScopedKind, namespace?: string): KubeObject[] {
  const names: string[] = rule.names ?? [];
  if (names.length > 0 && (namespace || !namespaced)) {
    return names.flatMap((name) => cluster.get({ apiVersion, kind, namespace, name }) ?? []);
  }
  const [labelSelector, spaces] = [selectorText(rule.labelSelector), selectorText(rule.namespaceSelector)];
  const allowed = spaces && cluster.select({ apiVersion: "v1", kind: "Namespace", labelSelector: spaces });
  return cluster
    .select({ apiVersion, kind, namespace: namespace || "*", labelSelector })
    .filter(({ metadata }) => !allowed || allowed.some((space) => space.metadata.name === metadata.namespace))
    .filter(({ metadata }) => names.length === 0 || names.includes(metadata.name));
}

/** The nested maps of a request. Every kind has an entry, also when it has no objects. */
export function byKind(parent: Parent, hook: Hook, kinds: Kind[], objects: KubeObject[]): Loose {
  const keyOf = ({ apiVersion, kind }: Kind): string => `${kind}.${apiVersion}`;
  const maps: Loose = Object.fromEntries(kinds.map((kind) => [keyOf(kind), Object.create(null)]));
  for (const object of objects) {
    const { namespace, name } = object.metadata;
    const isQualified = namespace && (hook.version !== "v1" || !parent.namespace);
    maps[keyOf(object)][isQualified ? `${namespace}/${name}` : name] = object;
  }
  return maps;
}
