// The way from an export to a hook and back, with and without promises.

import assert from "node:assert/strict";
import { test } from "node:test";

import { InvalidError, plugin, policy, reconciler, type Hook, type Plugin } from "pintle-sdk";
import { Cluster } from "pintle-sdk/testing";

const note = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "note" } };
const observed = { parent: JSON.stringify(note), children: [], config: "{}", now: 0n, extra: null };
const pluginOf = (...hooks: Hook[]): Plugin => plugin({ name: "notes", version: "1", hooks });
const later = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));

test("a hook that makes no promise is answered without one", () => {
  const notes = pluginOf(reconciler(note, { reconcile: (_, out) => out.pruning("hold"), finalize: () => "done" }));
  assert.equal(notes.reconcile(observed).pruning, "hold");
  assert.deepEqual(notes.finalize(observed, "deleted"), { tag: "done" });
});

test("what an async finalize lists after an await is in its answer", async () => {
  const hook = reconciler(note, {
    reconcile() {},
    async finalize(_, out) {
      await later();
      out.pruning("hold");
      return "pending";
    },
  });
  assert.equal((await pluginOf(hook).finalize(observed, "deleted")).val.pruning, "hold");
});

test("a policy waits for an async one before it, and either kind refuses by throwing", async () => {
  const slow = policy({
    mutates: ["ConfigMap"],
    async review({ object }, verdict) {
      await later();
      verdict.mutate({ ...object, data: { by: "slow" } });
      throw new InvalidError("first", "late");
    },
  });
  const quick = policy({
    reviews: ["ConfigMap"],
    review({ object }) {
      throw new InvalidError("second", `saw ${object.data?.by}`);
    },
  });
  const { violations } = await new Cluster(pluginOf(slow, quick)).review(note);
  assert.deepEqual(violations, ["first: late", "second: saw slow"]);
});

test("any other exception of an async policy fails the call", async () => {
  const broken = policy({ reviews: ["ConfigMap"], review: () => Promise.reject(new RangeError("no verdict")) });
  await assert.rejects(new Cluster(pluginOf(broken)).review(note), /no verdict/);
});
