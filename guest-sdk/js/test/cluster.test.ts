// The test cluster, driven by `echo`.

import assert from "node:assert/strict";
import { test } from "node:test";

import { secretText } from "pintle-sdk";
import { Cluster } from "pintle-sdk/testing";

import echo from "../examples/echo/src/index.ts";

const APP = "Echo/app";
const job = { apiVersion: "batch/v1", kind: "Job", metadata: { name: "work" } };
const afterJob = [{ apiVersion: "batch/v1", kind: "Job", name: "work" }];

function note(name, value = "1", labels = undefined) {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name, labels }, data: { value } };
}

async function settled(spec, objects = [], kind = "Echo") {
  const cluster = new Cluster(echo);
  for (const object of objects) cluster.apply(object);
  cluster.apply({ apiVersion: "test.pintle.dev/v1", kind, metadata: { name: "app" }, spec });
  await cluster.settle();
  return cluster;
}

test("a child waits for the one that it is after", async () => {
  const cluster = await settled({ children: [{ object: note("late"), after: afterJob }, { object: job }] });
  assert.deepEqual(cluster.children(APP), ["Job/work"]);
  cluster.makeFailed(job, "exit 1");
  await cluster.settle();
  assert.equal(cluster.condition(APP, "Stalled").message, "Job/work: exit 1");
  cluster.makeReady(job);
  await cluster.settle();
  assert.deepEqual(cluster.children(APP), ["ConfigMap/late", "Job/work"]);
});

test("an unlisted child goes unless it is retained or the answer is empty", async () => {
  const retained = { object: note("c"), removal: "retain" };
  const cluster = await settled({ objects: [note("a"), note("b")], children: [retained] });
  for (const objects of [[note("a")], null]) {
    cluster.edit(APP, { spec: { objects, children: null } });
    await cluster.settle();
    assert.deepEqual(cluster.children(APP), ["ConfigMap/a", "ConfigMap/c"]);
  }
  assert.equal(cluster.condition(APP, "Stalled").reason, "EmptyAnswer");
});

test("a foreign object changes only when adopted", async () => {
  for (const [adopt, ...expected] of [
    [false, "ChildConflict", "theirs"],
    [true, "Ready", "ours"],
  ]) {
    const cluster = await settled({ children: [{ object: note("a", "ours"), adopt }] }, [note("a", "theirs")]);
    assert.deepEqual([cluster.condition(APP, "Ready").reason, cluster.object("ConfigMap/a").data.value], expected);
  }
});

test("a generated value lasts for its revision", async () => {
  const object = { apiVersion: "v1", kind: "Secret", metadata: { name: "key" } };
  const [cluster, values] = [await settled({}), []];
  for (const revision of "112") {
    cluster.edit(APP, { spec: { children: [{ object, generate: [{ key: "k", length: 19, revision }] }] } });
    await cluster.settle();
    values.push(secretText(cluster.object(object), "k"));
  }
  assert.deepEqual([values[0] === values[1], values[1] === values[2], values[2].length], [true, false, 19]);
});

test("reads, logs and events are seen", async () => {
  const spec = {
    gets: ["a", "none"].map((name) => ({ kind: "ConfigMap", name, path: "/data/value" })),
    selects: [{ kind: "ConfigMap", labelSelector: "tier in (x,y),!off" }],
    logs: [{ level: "warn", message: "careful" }],
    events: [{ reason: "Greeted" }],
  };
  const cluster = await settled(spec, [note("a", "1", { tier: "x" }), note("b", "1", { tier: "x", off: "" })]);
  const { gets, selects } = cluster.object(APP).status;
  assert.deepEqual(gets, [{ found: true, value: "1" }, { found: false }]);
  assert.deepEqual(selects, [{ names: ["default/a"] }]);
  assert.deepEqual([...new Set(cluster.takeLog())], ["warn: careful"]);
  assert.deepEqual(cluster.events(APP), [{ warning: false, reason: "Greeted", message: "" }]);
});

test("time passes only when the test says", async () => {
  const cluster = await settled({ children: [{ object: note("a"), notBefore: "2030-01-01T01:00:00Z" }] });
  await cluster.advance("59m");
  assert.deepEqual(cluster.children(APP), []);
  await cluster.advance("1m");
  assert.deepEqual(cluster.children(APP), ["ConfigMap/a"]);
});

test("a parent stays until finalize is done", async () => {
  const spec = { objects: [note("a")], finalize: { objects: [job], until: afterJob } };
  const cluster = await settled(spec, [], "FinalEcho");
  cluster.delete("FinalEcho/app");
  await cluster.settle();
  assert.deepEqual(cluster.children("FinalEcho/app"), ["ConfigMap/a", "Job/work"]);
  cluster.makeReady(job);
  await cluster.settle();
  for (const name of ["FinalEcho/app", "Job/work", "ConfigMap/a"]) assert.equal(cluster.get(name), undefined);
});

test("a failure is reported and an exception fails the test", async () => {
  const cluster = await settled({ misbehave: { fail: { message: "no such tier" } } });
  assert.equal(cluster.condition(APP, "Stalled").message, "no such tier");
  await assert.rejects(settled({ misbehave: { panic: "out of biscuits" } }), /biscuits/);
});
