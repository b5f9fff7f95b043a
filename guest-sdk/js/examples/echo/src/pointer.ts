// JSON pointers.

import { InvalidError } from "pintle-sdk";

type Container = Record<string, unknown>;

function steps(pointer: string): string[] {
  return pointer
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}

function holds(place: unknown, step: string): place is Container {
  if (Array.isArray(place) && step === "length") return false;
  return typeof place === "object" && place !== null && Object.hasOwn(place, step);
}

export function at(root: unknown, pointer: string): unknown {
  if (!/^(\/|$)/.test(pointer)) return undefined;
  return steps(pointer).reduce((place, step) => (holds(place, step) ? place[step] : undefined), root);
}

/** A copy of `root` with this field set, and with the objects on the way to it. */
export function put<T>(root: T, pointer: string, value: unknown): T {
  const nowhere = () => new InvalidError(pointer, "is no JSON pointer to a field that can be set");
  const set = (place: unknown, [step, ...rest]: string[]): unknown => {
    if (step === undefined) return value;
    const inner = holds(place, step) ? place[step] : undefined;
    if (Array.isArray(place) && inner !== undefined) return place.with(Number(step), set(inner, rest));
    if (Array.isArray(place) || (place != null && typeof place !== "object")) throw nowhere();
    return { ...place, [step]: set(inner, rest) };
  };
  if (!pointer.startsWith("/")) throw nowhere();
  return set(root, steps(pointer)) as T;
}
