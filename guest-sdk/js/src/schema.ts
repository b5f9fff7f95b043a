// One description of a value gives its TypeScript type, its schema and its decoder.

import { knownKeys } from "./checks.ts";
import { InvalidError } from "./errors.ts";
import { cloneJson, isJsonObject, type Json, type JsonObject } from "./json.ts";

/** A status is stored as it is returned, with no defaults. A configuration refuses unknown keys. */
export type Use = "spec" | "status" | "config";
type Decoder<T> = (value: Json, path: string) => T;

interface Parts<T> {
  keywords: JsonObject;
  decode: Decoder<T>;
  /** The keywords that hold other schemas. */
  nested?: (use: Use) => JsonObject;
  /** What a field that is left out stands for. Without it, the field is required. */
  absent?: { value: Json | undefined };
}

const FREE_FORM = "x-kubernetes-preserve-unknown-fields";
export const RULES = "x-kubernetes-validations";

export class Schema<T> {
  readonly #parts: Parts<T>;

  constructor(parts: Parts<T>) {
    this.#parts = parts;
  }

  get isRequired(): boolean {
    return this.#parts.absent === undefined;
  }

  /** The text for `kubectl explain`. */
  describe(description: string): Schema<T> {
    return this.with({ description });
  }

  /** The field may be left out, and is then `undefined`. */
  optional(): Schema<T | undefined> {
    return new Schema({ ...this.#parts, absent: { value: undefined } });
  }

  /** The field may be left out, and then has this value. */
  default(value: T extends JsonObject ? Partial<T> : T): Schema<T> {
    const json = cloneJson(value as Json);
    this.decode(json, "the default");
    return new Schema({ ...this.with({ default: json }).#parts, absent: { value: json } });
  }

  /** Adds a CEL rule, which the API server checks. */
  rule(rule: string, message: string): Schema<T> {
    return this.with({ [RULES]: [...((this.#parts.keywords[RULES] ?? []) as Json[]), { rule, message }] });
  }

  immutable(): Schema<T> {
    return this.rule("self == oldSelf", "is immutable");
  }

  /** Adds any keywords to the schema. */
  with(keywords: JsonObject): Schema<T> {
    return new Schema({ ...this.#parts, keywords: { ...this.#parts.keywords, ...keywords } });
  }

  /** Checks types and fills in defaults. An error names the field and leaves out its value. */
  decode(value: Json | undefined, path: string): T {
    if (value != null) return this.#parts.decode(value, path);
    const absent = this.#parts.absent;
    if (!absent) throw new InvalidError(path, "is required");
    if (absent.value === undefined) return undefined as T;
    return this.#parts.decode(typeof absent.value === "object" ? cloneJson(absent.value) : absent.value, path);
  }

  toSchema(use: Use): JsonObject {
    const schema = { ...this.#parts.keywords, ...this.#parts.nested?.(use) };
    if (use === "status") delete schema.default;
    return schema;
  }
}

/** The type that a schema describes. */
export type Infer<S> = S extends Schema<infer T> ? T : never;

type Shape = Record<string, Schema<unknown>>;
type Optional<S extends Shape> = { [K in keyof S]: undefined extends Infer<S[K]> ? K : never }[keyof S];
type Flat<T> = { [K in keyof T]: T[K] };
type Fields<S extends Shape> = Flat<
  { [K in Exclude<keyof S, Optional<S>>]: Infer<S[K]> } & { [K in Optional<S>]?: Infer<S[K]> }
>;
type Bounds<T> = { minimum?: T; maximum?: T };

function expect(holds: boolean, path: string, expected: string): asserts holds {
  if (!holds) throw new InvalidError(path, `expected ${expected}`);
}

function scalar<T>(keywords: JsonObject, expected: string, holds: (value: Json) => boolean, to?: (value: never) => T) {
  const decode: Decoder<T> = (value, path) => {
    expect(holds(value), path, expected);
    return to ? to(value as never) : (value as T);
  };
  return new Schema({ keywords, decode });
}

function bounded<T extends Json>(type: string, bounds: Bounds<T>, format?: string): JsonObject {
  knownKeys(`a schema of type ${type}`, bounds, ["minimum", "maximum"]);
  return { type, format, ...bounds };
}

const isString = (value: Json): value is string => typeof value === "string";
const isInt32 = (value: Json): boolean => typeof value === "number" && (value | 0) === value;
const isInt64 = (value: Json): boolean =>
  typeof value === "bigint" ? BigInt.asIntN(64, value) === value : Number.isSafeInteger(value);

/** Describes a spec, a status or a configuration. */
export const s = {
  string(options: { minLength?: number; maxLength?: number; pattern?: string; format?: string } = {}): Schema<string> {
    knownKeys("a schema of type string", options, ["minLength", "maxLength", "pattern", "format"]);
    return scalar({ type: "string", ...options }, "a string", isString);
  },

  /** An integer of 32 bits. */
  integer(bounds: Bounds<number> = {}): Schema<number> {
    return scalar(bounded("integer", bounds, "int32"), "an integer of 32 bits", isInt32);
  },

  /** An integer of 64 bits, which is a `bigint` however small it is. */
  int64(bounds: Bounds<bigint> = {}): Schema<bigint> {
    return scalar(bounded("integer", bounds, "int64"), "an integer of 64 bits", isInt64, BigInt);
  },

  number(bounds: Bounds<number> = {}): Schema<number> {
    return scalar(bounded("number", bounds), "a number", (it) => ["number", "bigint"].includes(typeof it), Number);
  },

  boolean(): Schema<boolean> {
    return scalar({ type: "boolean" }, "true or false", (value) => typeof value === "boolean");
  },

  enum<const T extends string>(values: readonly T[]): Schema<T> {
    return scalar({ type: "string", enum: [...values] }, `one of ${values.join(", ")}`, (it) =>
      values.includes(it as T),
    );
  },

  /** An RFC 3339 time. */
  time(): Schema<Date> {
    const isTime = (value: Json): boolean => isString(value) && /^\d{4}-/.test(value) && !isNaN(Date.parse(value));
    return scalar(
      { type: "string", format: "date-time" },
      "an RFC 3339 time",
      isTime,
      (time: string) => new Date(time),
    );
  },

  intOrString(): Schema<number | string> {
    return scalar(
      { "x-kubernetes-int-or-string": true },
      "an integer or a string",
      (it) => isString(it) || isInt32(it),
    );
  },

  /** Any JSON. */
  json(): Schema<Json> {
    return scalar({ [FREE_FORM]: true }, "JSON", () => true);
  },

  /** An object with any fields, which are not checked against `T`. */
  freeForm<T extends object = JsonObject>(): Schema<T> {
    return scalar({ type: "object", [FREE_FORM]: true }, "an object", isJsonObject);
  },

  /** A list that is left out is empty, unless it has `minItems`. `key` names the field that tells items apart. */
  array<T>(item: Schema<T>, options: { minItems?: number; maxItems?: number; key?: string } = {}): Schema<T[]> {
    knownKeys("a schema of type array", options, ["minItems", "maxItems", "key"]);
    const { key, ...bounds } = options;
    const keyed = key === undefined ? {} : { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key] };
    return new Schema({
      keywords: { type: "array", ...bounds, ...keyed },
      nested: (use) => ({ items: item.toSchema(use) }),
      absent: bounds.minItems ? undefined : { value: [] },
      decode(value, path) {
        expect(Array.isArray(value), path, "a list");
        return value.map((each, index) => item.decode(each, `${path}[${index}]`));
      },
    });
  },

  /** A map that is left out is empty. */
  map<T>(entry: Schema<T>): Schema<Record<string, T>> {
    return new Schema({
      keywords: { type: "object" },
      nested: (use) => ({ additionalProperties: entry.toSchema(use) }),
      absent: { value: {} },
      decode(value, path) {
        expect(isJsonObject(value), path, "a map");
        return Object.fromEntries(
          Object.entries(value).map(([key, each]) => [key, entry.decode(each, `${path}.${key}`)]),
        );
      },
    });
  },

  object<S extends Shape>(shape: S): Schema<Fields<S>> {
    const fields = Object.entries(shape);
    const required = fields.filter(([, field]) => field.isRequired).map(([name]) => name);
    return new Schema({
      keywords: { type: "object", ...(required.length > 0 && { required }) },
      nested: (use) => ({
        properties: Object.fromEntries(fields.map(([name, field]) => [name, field.toSchema(use)])),
        ...(use === "config" && { additionalProperties: false }),
      }),
      decode(value, path) {
        expect(isJsonObject(value), path, "an object");
        const decoded: Record<string, unknown> = {};
        for (const [name, field] of fields) {
          const result = field.decode(Object.hasOwn(value, name) ? value[name] : undefined, `${path}.${name}`);
          if (result !== undefined) decoded[name] = result;
        }
        return decoded as Fields<S>;
      },
    });
  },
};
