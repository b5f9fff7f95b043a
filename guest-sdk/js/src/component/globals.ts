// What the engine lacks. This module runs before the author's.

import "./timers.ts";

import PromisePolyfill from "promise-polyfill";

import { log } from "../host.ts";
import { cloneJson } from "../json.ts";

// The engine runs its own promise jobs only for async exports, which the world has none of. So the
// build turns `await` into calls of the global Promise, and that one keeps its jobs here.
let jobs: (() => void)[] = [];
const enqueue = (job: () => void): void => void jobs.push(job);

PromisePolyfill._immediateFn = enqueue;
PromisePolyfill._unhandledRejectionFn = (reason) => log.warn("a promise was rejected, and nothing awaited it:", reason);
// The engine's newer functions, such as withResolvers, work for any constructor.
Object.setPrototypeOf(PromisePolyfill, Promise);

export function runJobs(): void {
  while (jobs.length > 0) {
    const due = jobs;
    jobs = [];
    for (const job of due) job();
  }
}

let isCalled = false;

/** Until then the code runs in the build, which has no log. */
export function beginCall(): void {
  isCalled = true;
}

function duringCalls(write: (...parts: unknown[]) => void): (...parts: unknown[]) => void {
  return (...parts) => (isCalled ? write(...parts) : undefined);
}

const [debug, info, warn, error] = [log.debug, log.info, log.warn, log.error].map(duringCalls);

Object.assign(globalThis, {
  Promise: PromisePolyfill,
  queueMicrotask: enqueue,
  console: { debug, trace: debug, log: info, info, dir: info, warn, error },
  structuredClone: cloneJson,
});

// The SDK's own frames count towards the limit.
Error.stackTraceLimit = 40;
