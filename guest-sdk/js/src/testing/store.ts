// The objects of a test cluster, kept much as an API server keeps them.

import type { ObjectRef, Readiness } from "../contract.ts";
import { canonicalJson, cloneJson, isJsonObject } from "../json.ts";
import type { Manifest } from "../manifest.ts";
import { groupOf, identity, refOf, type Kind, type KubeObject, type Target } from "../objects.ts";

export interface Entry {
  object: KubeObject;
  /** Set by a test, in place of the controller that would work on the object. */
  health?: { state: Readiness; message: string } | undefined;
  /** What the host knows of a child. */
  mark?: { owner: string; applied: KubeObject; retained: boolean; revisions: Record<string, string> };
}

const CLUSTER_SCOPED = new Set(
  `Namespace Node PersistentVolume StorageClass PriorityClass IngressClass RuntimeClass ClusterRole ClusterRoleBinding
  CustomResourceDefinition APIService ValidatingWebhookConfiguration MutatingWebhookConfiguration
  ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding CSIDriver CertificateSigningRequest`.split(/\s+/),
);

/** A JSON merge patch, in which `null` removes a field. */
export function merge<T>(base: T, patch: unknown): T {
  if (!isJsonObject(patch)) return patch as T;
  const merged = new Map<string, unknown>(Object.entries(isJsonObject(base) ? base : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else if (value !== undefined) merged.set(key, merge(merged.get(key), value));
  }
  return Object.fromEntries(merged) as T;
}

/** Sets the desired fields, and removes those that were applied before and are not now. Others' fields stay. */
export function reapply<T>(live: T, before: unknown, desired: unknown): T {
  if (!isJsonObject(live) || !isJsonObject(desired)) return merge(undefined as T, desired);
  const earlier = isJsonObject(before) ? before : {};
  const kept = Object.entries(live).filter(([key]) => !Object.hasOwn(earlier, key));
  const given = Object.entries(desired).filter(([, value]) => value != null);
  return Object.fromEntries([...kept, ...given.map(([key, value]) => [key, reapply(live[key], earlier[key], value)])]);
}

export function foldStringData({ stringData, ...object }: KubeObject): KubeObject {
  const texts = Object.entries((stringData ?? {}) as Record<string, string>);
  const data = Object.fromEntries(texts.map(([key, text]) => [key, Buffer.from(text).toString("base64")]));
  return (texts.length > 0 ? merge(object, { data }) : object) as KubeObject;
}

/** The keywords of a CRD's schema that lead to a default. */
interface Defaults {
  default?: unknown;
  properties?: Record<string, Defaults>;
  additionalProperties?: Defaults;
  items?: Defaults;
}

function withDefaults(given: unknown, schema: Defaults | undefined): unknown {
  if (!schema) return given;
  const value = given ?? schema.default ?? given;
  if (Array.isArray(value)) return value.map((item) => withDefaults(item, schema.items));
  if (!isJsonObject(value)) return value;
  const [fields, schemas] = [new Map(Object.entries(value)), new Map(Object.entries(schema.properties ?? {}))];
  const fill = (key: string) => withDefaults(fields.get(key), schemas.get(key) ?? schema.additionalProperties);
  return Object.fromEntries([...new Set([...fields.keys(), ...schemas.keys()])].map((key) => [key, fill(key)]));
}

export class Store {
  /** Grows with every change. */
  revision = 0;
  readonly #entries = new Map<string, Entry>();
  readonly #crds: KubeObject[];
  readonly #now: () => number;

  constructor(manifest: Manifest, now: () => number) {
    this.#crds = (manifest.crds ?? []) as unknown as KubeObject[];
    this.#now = now;
  }

  /** The time as the API server writes it, in whole seconds. */
  timestamp(): string {
    return new Date(this.#now()).toISOString().replace(/\.\d+/, "");
  }

  isClusterScoped(kind: Kind): boolean {
    const crd = this.#definitionOf(kind);
    return crd ? crd.spec.scope === "Cluster" : CLUSTER_SCOPED.has(kind.kind);
  }

  /** The object with the defaults of its CRD, if there is one. */
  defaulted(object: KubeObject): KubeObject {
    const versions: { name: string; schema?: { openAPIV3Schema?: Defaults } }[] =
      this.#definitionOf(object)?.spec.versions ?? [];
    const version = versions.find(({ name }) => object.apiVersion.endsWith(`/${name}`));
    return withDefaults(object, version?.schema?.openAPIV3Schema) as KubeObject;
  }

  #definitionOf(kind: Kind): KubeObject | undefined {
    const stored = [...this.#entries.values()].flatMap(({ object }) =>
      object.kind === "CustomResourceDefinition" ? object : [],
    );
    const defines = ({ spec }: KubeObject) => spec?.group === groupOf(kind) && spec.names?.kind === kind.kind;
    return [...this.#crds, ...stored].find(defines);
  }

  /** The target's identity, with the namespace that it is really in. */
  resolve(target: Target, home: string | undefined): ObjectRef {
    const ref = refOf(target);
    return { ...ref, namespace: this.isClusterScoped(ref) ? undefined : (ref.namespace ?? home) };
  }

  find(ref: ObjectRef): Entry | undefined {
    return this.#entries.get(identity(ref));
  }

  /** By group, kind, namespace and name. */
  all(): Entry[] {
    return [...this.#entries].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, entry]) => entry);
  }

  /** Creates or replaces an object, and says whether that changed anything. */
  put(ref: ObjectRef, request: KubeObject): boolean {
    const given = this.defaulted(request);
    const entry = this.find(ref);
    const stored = entry?.object;
    const body = (object: KubeObject): string => canonicalJson({ ...object, metadata: undefined, status: undefined });
    const isNewGeneration = !stored || body(stored) !== body(given);
    const metadata = {
      ...given.metadata,
      namespace: ref.namespace,
      uid: stored?.metadata.uid ?? `uid-${this.revision}`,
      creationTimestamp: stored?.metadata.creationTimestamp ?? given.metadata?.creationTimestamp ?? this.timestamp(),
      generation: (stored?.metadata.generation ?? 0) + Number(isNewGeneration),
    };
    const object = cloneJson({ ...given, metadata });
    if (stored && canonicalJson(stored) === canonicalJson(object)) return false;
    this.#entries.set(identity(ref), { ...entry, object, health: isNewGeneration ? undefined : entry?.health });
    this.revision++;
    return true;
  }

  remove(ref: ObjectRef): void {
    if (this.#entries.delete(identity(ref))) this.revision++;
  }
}
