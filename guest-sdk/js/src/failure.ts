// Turns whatever a hook threw into the contract's failure.

import type { Failure } from "./contract.ts";
import { PluginError } from "./errors.ts";
import { log, show } from "./host.ts";

/** The frames of a stack that are in the author's files, innermost first, each as `file:line`. */
export type Locate = (stack: string) => string[];

/** An exception with its message, and the places that it came through. */
export function explain(thrown: unknown, locate: Locate): { summary: string; callers: string[] } {
  const [place, ...callers] = thrown instanceof Error ? locate(String(thrown.stack)) : [];
  const cause = thrown instanceof Error && thrown.cause !== undefined ? `: ${show(thrown.cause)}` : "";
  // The place comes first, because the host cuts a long message.
  return { summary: `exception${place ? ` at ${place}` : ""}: ${show(thrown)}${cause}`.toWellFormed(), callers };
}

export function failureOf(thrown: unknown, locate: Locate): Failure {
  if (thrown instanceof PluginError) {
    const { reason, message, transient } = thrown;
    return { reason: String(reason).toWellFormed(), message: message.toWellFormed(), transient: Boolean(transient) };
  }
  const { summary, callers } = explain(thrown, locate);
  const brief = summary.slice(0, 4096).toWellFormed();
  log.error([brief, ...callers].join(", called from "));
  return { reason: "PluginFailed", message: brief, transient: false };
}
