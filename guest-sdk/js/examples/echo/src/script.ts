// The fields that spell out an answer.

import { LOG_LEVELS, ORPHANINGS, PRUNINGS, READINESSES, REMOVALS, s, WRITE_MODES } from "pintle-sdk";
import type { Infer, Parent } from "pintle-sdk";

const flag = s.boolean().default(false);
const text = s.string().optional();
const json = s.json().optional();
const size = s.integer({ minimum: 0 });

const inKind = { apiVersion: s.string().default("v1"), kind: s.string(), namespace: text };
const target = s.object({ ...inKind, name: s.string() });
const select = s.object({ ...inKind, labelSelector: s.string().default(""), extra: json });

const child = s.object({
  object: s.json().default({}),
  raw: text.describe("Text to send unchecked, in place of `object`."),
  write: s.enum(WRITE_MODES).optional(),
  after: s.array(target),
  bestEffort: flag,
  adopt: flag,
  removal: s.enum(REMOVALS).optional(),
  orphanDependents: s.enum(ORPHANINGS).optional(),
  yields: s.array(s.string()),
  readiness: s.enum(READINESSES).optional(),
  generate: s.array(s.object({ key: s.string(), length: size.default(32), revision: s.string().default("") })),
  extra: json,
  forEach: select.optional().describe("Makes one child for each selected object."),
  copy: s
    .array(s.object({ from: target.optional(), path: s.string(), to: s.string() }))
    .describe("Values to copy into the object. While one is missing, the child is kept as it is."),
  random: text.describe("A JSON pointer to a field that gets new random text in every call."),
  notBefore: s.time().optional().describe("The child is listed from this time on."),
});

const part = s.enum(["child", "status"]).optional();
const batch = s.object({ count: size, size: size.default(100) }).optional();

const misbehaviour = s.object({
  loop: flag,
  trap: flag,
  panic: text,
  exhaustMemory: flag,
  badJson: part,
  floodLog: batch,
  hugeOutput: size.optional(),
  manyChildren: batch,
  fail: s
    .object({
      transient: flag,
      reason: s.string().default("Scripted"),
      message: s.string().default("the spec asks for a failure"),
      size: size.default(0),
    })
    .optional(),
  neverSettle: part,
  namespace: text,
});

const message = s.string().default("");
const condition = { type: s.string(), status: s.boolean().optional(), reason: s.string().default("Scripted"), message };

const fields = {
  objects: s.array(s.json()).describe("Children with default options."),
  children: s.array(child).describe("Children with options."),
  pruning: s.enum(PRUNINGS).optional().describe("What becomes of children that are not listed."),
  status: json.describe("The status to return."),
  conditions: s.array(s.object(condition)).describe("The conditions to return."),
  events: s.array(s.object({ warning: flag, reason: s.string(), message })).describe("The events to return."),
  wakeAt: s.time().optional().describe("Asks for a call at this time, until it has come."),
  wakeAfter: text.describe("Asks for a call so long after each call, such as `2s`."),
  extra: json.describe("The answer's `extra`."),
  logs: s.array(s.object({ level: s.enum(LOG_LEVELS).default("info"), message: s.string() })).describe("Lines to log."),
  gets: s.array(s.object({ ...inKind, name: s.string(), path: text })).describe("Reads, reported in `status.gets`."),
  selects: s.array(select).describe("Lists, reported in `status.selects`."),
  report: s.array(s.enum(["children", "config", "calls"])).describe("Inputs of the call to report in the status."),
  misbehave: misbehaviour.optional().describe("Ways to go wrong."),
  data: json.describe("Stored and ignored."),
};

const finale = s.object({
  ...fields,
  until: s.array(target).describe("The answer is pending until these children are ready."),
  hold: flag.describe("The answer is pending whatever the children do."),
  keepRest: s.boolean().default(true).describe("Keeps the existing children that the pending answer does not list."),
});

export const script = s.object(fields);
export const finalScript = s.object({
  ...fields,
  finalize: finale.optional().describe("What the plugin answers while the parent leaves."),
});
export const config = s.object({
  labels: s.map(s.string()).describe("Labels for every child that is applied, replaced or ensured."),
});

export type Script = Infer<typeof script>;
export type ChildScript = Infer<typeof child>;
export type Finale = Infer<typeof finale>;
export type Misbehaviour = Infer<typeof misbehaviour>;
export type AnyEcho = Parent<unknown, Infer<typeof config>>;
