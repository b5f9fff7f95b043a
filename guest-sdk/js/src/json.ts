/** JSON in which an integer that a `number` cannot hold exactly is a `bigint`. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json | undefined;
}

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Like `JSON.parse`, but an integer beyond 2^53 becomes a `bigint` and keeps its digits. */
export function parseJson(text: string): Json {
  const rounded = JSON.parse(text) as Json;
  if (!hasHugeNumber(rounded)) return rounded;
  const isUnsafe = (token: string): boolean => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  const quoted = text.replace(STRING_OR_NUMBER, (token) => (isUnsafe(token) ? `"${token}"` : token));
  return quoted === text ? rounded : restore(rounded, JSON.parse(quoted) as Json);
}

/** In the engine this walk is cheaper than a search of the text, and costs nothing for a long string. */
function hasHugeNumber(value: Json | undefined): boolean {
  if (typeof value === "object") return value !== null && Object.values(value).some(hasHugeNumber);
  return typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
}

/** The two trees differ only where an integer was put in quotes. */
function restore(rounded: Json, quoted: Json): Json {
  if (typeof rounded === "number") return typeof quoted === "string" ? BigInt(quoted) : rounded;
  if (typeof rounded === "object" && rounded !== null) {
    const [fields, twins] = [rounded as Record<string, Json>, quoted as Record<string, Json>];
    for (const [key, value] of Object.entries(fields)) fields[key] = restore(value, twins[key] ?? null);
  }
  return rounded;
}

/** Like `JSON.stringify`, but it writes a `bigint`'s digits, and refuses what that would lose in silence. */
export function stringifyJson(value: unknown): string {
  let hasBigInt = false;
  const check = (key: string, field: unknown): unknown => {
    // Most fields are these, and `instanceof` is slow in the engine.
    if (typeof field === "string" || field?.constructor === Object || field?.constructor === Array) return field;
    if (typeof field === "number" ? !Number.isFinite(field) : isOpaque(field)) {
      throw new TypeError(`${key || "the value"} is ${String(field)}, which JSON cannot hold`);
    }
    if (typeof field !== "bigint") return field;
    hasBigInt = true;
    return 0;
  };
  const draft = (JSON.stringify(value, check) as string | undefined) ?? "null";
  if (!hasBigInt) return draft;
  let mark = "bigint0:";
  for (let attempt = 1; draft.includes(mark); attempt++) mark = `bigint${attempt}:`;
  const marked = JSON.stringify(value, (_, field: unknown) => (typeof field === "bigint" ? mark + field : field));
  return marked.replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
}

function isOpaque(value: unknown): boolean {
  return typeof value === "object" && (value instanceof Map || value instanceof Set || value instanceof Promise);
}

/** A deep copy, as JSON. */
export function cloneJson<T>(value: T): T {
  return parseJson(stringifyJson(value)) as T;
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** JSON text that does not depend on the order of keys. */
export function canonicalJson(value: unknown): string {
  const write = (part: Json | undefined): string => {
    if (Array.isArray(part)) return `[${part.map(write).join(",")}]`;
    if (!isJsonObject(part)) return stringifyJson(part);
    const keys = Object.keys(part).sort();
    return `{${keys.map((key) => `${JSON.stringify(key)}:${write(part[key])}`).join(",")}}`;
  };
  return write(cloneJson(value as Json));
}
