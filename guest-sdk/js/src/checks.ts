// Plain JavaScript has no compiler to catch these, and the engine would trap without naming the value.

import { parseJson, stringifyJson, type Json } from "./json.ts";

export function text(what: string, value: unknown): string {
  if (typeof value !== "string") throw new TypeError(`${what} must be a string, but is ${typeof value}`);
  return value.toWellFormed();
}

export function oneOf<T extends string>(what: string, value: T, allowed: readonly T[]): T {
  if (!allowed.includes(value)) throw new TypeError(`${what} must be one of ${allowed.join(", ")}, but is ${value}`);
  return value;
}

export function count(what: string, value: number): number {
  if (value >>> 0 !== value) throw new RangeError(`${what} must be a whole number from 0 to 2^32 - 1, but is ${value}`);
  return value;
}

export function knownKeys(what: string, options: object, known: readonly string[], ignored?: readonly string[]): void {
  for (const key of Object.keys(options)) {
    if (known.includes(key) || ignored?.includes(key)) continue;
    throw new TypeError(`${what} has no option ${key}: choose from ${known.join(", ")}`);
  }
}

export function optionalText(value: unknown): string | null {
  return value == null ? null : stringifyJson(value);
}

export function optionalJson(json: string | null): Json | undefined {
  return json === null ? undefined : parseJson(json);
}
