// A custom resource, and the CustomResourceDefinition that follows from it.

import { knownKeys, text } from "./checks.ts";
import type { JsonObject } from "./json.ts";
import type { Kind } from "./objects.ts";
import { RULES, s, type Schema } from "./schema.ts";

export interface Column {
  name: string;
  /** Such as `.spec.replicas`. */
  path: string;
  /** Shown only by `kubectl get -o wide`. */
  wide?: boolean;
}

export interface ResourceOptions<Spec, Status> {
  group: string;
  version: string;
  kind: string;
  spec: Schema<Spec>;
  /** `conditions` and `observedGeneration` are added to it. */
  status?: Schema<Status>;
  plural?: string;
  shortNames?: string[];
  categories?: string[];
  scope?: "Namespaced" | "Cluster";
  /** False leaves `observedGeneration` out of the status. */
  observedGeneration?: boolean;
  /** Printer columns, between `Ready` and `Age`. */
  columns?: Column[];
  scale?: { specReplicasPath: string; statusReplicasPath: string; labelSelectorPath?: string };
}

/** A kind whose spec is decoded. With a `crd`, the plugin defines the kind. */
export interface Resource<Spec = unknown, Status = unknown> extends Kind {
  spec?: Schema<Spec>;
  status?: Schema<Status>;
  crd?: () => JsonObject;
}

const OPTIONS = "group version kind spec status plural shortNames categories scope observedGeneration columns scale";

/** Defines a custom resource. */
export function resource<Spec, Status = never>(options: ResourceOptions<Spec, Status>): Resource<Spec, Status> {
  knownKeys("a resource", options, OPTIONS.split(" "));
  const { group, version, kind, spec, status, columns = [] } = options;
  for (const column of columns) {
    knownKeys("a column", column, ["name", "path", "wide"]);
    text("a column's name", column.name);
    text("a column's path", column.path);
  }
  const apiVersion = `${text("a resource's group", group)}/${text("a resource's version", version)}`;
  return { apiVersion, kind: text("a resource's kind", kind), spec, status, crd: () => definition(options) };
}

type AnyOptions = ResourceOptions<unknown, unknown>;

function definition(options: AnyOptions): JsonObject {
  const { group, kind, shortNames, categories, scale, scope = "Namespaced" } = options;
  const singular = kind.toLowerCase();
  const plural = options.plural ?? pluralize(singular);
  const schema = rootSchema(options);
  const version = {
    name: options.version,
    served: true,
    storage: true,
    additionalPrinterColumns: printerColumns(options.columns ?? [], schema),
    subresources: { status: {}, scale },
    schema: { openAPIV3Schema: schema },
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, names: { kind, plural, singular, shortNames, categories }, scope, versions: [version] },
  };
}

function rootSchema(options: AnyOptions): JsonObject {
  const spec = options.spec.toSchema("spec");
  // Without a spec, the API server would skip its rules and leave out its fields' defaults.
  const needsSpec = "required" in spec || RULES in spec;
  return {
    type: "object",
    description: spec.description,
    required: needsSpec ? ["spec"] : undefined,
    properties: {
      apiVersion: { type: "string" },
      kind: { type: "string" },
      metadata: { type: "object" },
      spec: needsSpec ? spec : { default: {}, ...spec },
      status: statusSchema(options),
    },
  };
}

function statusSchema({ status, observedGeneration = true }: AnyOptions): JsonObject {
  const schema = status?.toSchema("status") ?? { type: "object", description: "What the plugin last observed." };
  const generation = (of: string) => s.int64().optional().describe(`The generation that ${of} describes.`);
  const condition = s.object({
    type: s.string().describe("What the condition is about."),
    status: s.enum(["True", "False", "Unknown"]).describe("Whether it holds."),
    reason: s.string().optional().describe("The cause, as one word."),
    message: s.string().optional().describe("The cause, for a person."),
    lastTransitionTime: s.time().optional().describe("When `status` changed."),
    observedGeneration: generation("the condition"),
  });
  const properties = {
    ...(schema.properties as JsonObject | undefined),
    conditions: s.array(condition, { key: "type" }).describe("Where the object stands, and why.").toSchema("status"),
    ...(observedGeneration && { observedGeneration: generation("this status").toSchema("status") }),
  };
  // When the plugin fails, the host writes the conditions alone.
  return { ...schema, required: undefined, properties };
}

function printerColumns(given: Column[], schema: JsonObject): JsonObject[] {
  const unlessGiven = (name: string, path: string): Column[] =>
    given.some((column) => column.name === name) ? [] : [{ name, path }];
  const ready = unlessGiven("Ready", '.status.conditions[?(@.type=="Ready")].status');
  return [...ready, ...given, ...unlessGiven("Age", ".metadata.creationTimestamp")].map(({ name, path, wide }) => ({
    name,
    type: columnType(path, schema),
    jsonPath: path,
    priority: wide ? 1 : undefined,
  }));
}

function columnType(path: string, schema: JsonObject): string {
  const descend = (outer: JsonObject, name: string) => (outer.properties as Record<string, JsonObject>)?.[name] ?? {};
  const { type, format } = path.split(".").slice(1).reduce(descend, schema);
  if (format === "date-time" || path === ".metadata.creationTimestamp") return "date";
  return type === "integer" || type === "number" || type === "boolean" ? type : "string";
}

function pluralize(singular: string): string {
  if (/[^aeiou]y$/.test(singular)) return `${singular.slice(0, -1)}ies`;
  return /(s|x|z|ch|sh)$/.test(singular) ? `${singular}es` : `${singular}s`;
}
