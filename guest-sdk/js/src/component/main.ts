// The root of every bundle: the world's exports, around the author's plugin.

import { beginCall, runJobs } from "./globals.ts";

import cluster from "pintle:plugin/cluster@1.0.0";
import entropy from "pintle:plugin/entropy@1.0.0";
import log from "pintle:plugin/log@1.0.0";

import { isPending, type Awaitable } from "../awaitable.ts";
import type { Departure, Imports, Observed, Request } from "../contract.ts";
import { explain, failureOf } from "../failure.ts";
import { provideImports } from "../host.ts";
import { stringifyJson } from "../json.ts";
import { Plugin } from "../plugin.ts";
import { LOAD_FAILURE, locateIn } from "./locations.ts";

const locate = (stack: string): string[] => locateIn(__pintleLineTable(), stack);

/** Runs in the build, before the snapshot is taken. */
function load(): { plugin: Plugin; description: string } {
  try {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- an import would run outside this `try`
    const entry = require("pintle:entry");
    const plugin: unknown = entry instanceof Plugin ? entry : entry?.default;
    runJobs();
    if (plugin instanceof Plugin) return { plugin, description: stringifyJson(plugin.manifest) };
  } catch (thrown) {
    throw new Error(LOAD_FAILURE + explain(thrown, locate).summary, { cause: thrown });
  }
  throw new Error(`${LOAD_FAILURE}its entry module must end with \`export default plugin({…})\``);
}

const { plugin, description } = load();

const imports: Imports = { get: cluster.get, select: cluster.select, log: log.write, bytes: entropy.bytes };
provideImports(() => imports);

function resultOf<T>(promise: PromiseLike<T>): T {
  let outcome = (): T => {
    throw new Error("the hook awaits a promise that nothing settles: a plugin has no I/O to wait for");
  };
  promise.then(
    (value) => (outcome = () => value),
    (thrown: unknown) =>
      (outcome = () => {
        throw thrown;
      }),
  );
  runJobs();
  return outcome();
}

function call<T>(hook: () => Awaitable<T>): T {
  beginCall();
  try {
    const result = hook();
    if (isPending(result)) return resultOf(result);
    runJobs();
    return result;
  } catch (thrown) {
    throw failureOf(thrown, locate);
  }
}

export const manifest = { describe: () => description };

export const reconciler = {
  reconcile: (observed: Observed) => call(() => plugin.reconcile(observed)),
  finalize: (observed: Observed, why: Departure) => call(() => plugin.finalize(observed, why)),
};

export const policy = { review: (request: Request) => call(() => plugin.review(request)) };
