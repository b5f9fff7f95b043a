// What a plugin defines, and what the test cluster refuses it as a host does.

import assert from "node:assert/strict";
import { test } from "node:test";

import { cluster, plugin, policy, reconciler, resource, s, type Plugin } from "pintle-sdk";
import { Cluster } from "pintle-sdk/testing";

const api = { group: "example.com", version: "v1", spec: s.object({}) };
const Proxy = resource({ ...api, kind: "Proxy" });
const Zone = resource({ ...api, kind: "Zone", scope: "Cluster" });
const edge = { apiVersion: "example.com/v1", kind: "Proxy", metadata: { name: "edge" } };
const secrets = { apiVersion: "v1", kind: "Secret" };

function serving(options: object, hook: () => unknown = () => {}): Plugin {
  const call = (): void => void hook();
  const hooks = [reconciler(Proxy, { ...options, reconcile: call }), policy({ reviews: [Proxy], review: call })];
  return plugin({ name: "gateway", version: "1", hooks });
}

function mutating(change: object, access: "reviews" | "mutates"): Cluster {
  const hook = policy({ [access]: [Proxy], review: (_, verdict) => verdict.mutate({ ...edge, ...change }) });
  return new Cluster(plugin({ name: "gateway", version: "1", hooks: [hook] }));
}

async function reasonIn(world: Cluster): Promise<string | undefined> {
  world.apply(edge);
  await world.settle();
  return world.condition(edge, "Ready")?.reason;
}

test("a defined kind has one CRD, and is no parent", () => {
  const { crds, parents } = serving({ defines: [Zone, Proxy, Zone] }).manifest;
  const names = [crds.map(({ metadata }) => metadata.name), parents.map(({ kind }) => kind)];
  assert.deepEqual(names, [["proxies.example.com", "zones.example.com"], ["Proxy"]]);
});

test("the test cluster knows the scope of a defined kind", () => {
  assert.equal(new Cluster(serving({ defines: [Zone] })).apply({ ...edge, kind: "Zone" }).namespace, undefined);
});

test("only an array of resources is defined", () => {
  for (const defines of [[secrets], ["Secret"], Zone]) assert.throws(() => serving({ defines }), /defines takes/);
});

test("a mutation needs access, unless it changes nothing", async () => {
  assert.deepEqual((await mutating({ spec: {} }, "mutates").review(edge)).mutated, { ...edge, spec: {} });
  assert.equal((await mutating({}, "reviews").review(edge)).mutated, undefined);
  assert.equal((await mutating({ spec: {} }, "reviews").review(edge, { operation: "delete" })).mutated, undefined);
  await assert.rejects(mutating({ spec: {} }, "reviews").review(edge), /without mutates access/);
});

test("a mutation keeps the identity", async () => {
  await assert.rejects(mutating({ metadata: { name: "other" } }, "mutates").review(edge), /identity/);
});

test("a read in another namespace needs access", async () => {
  const reads = [
    () => cluster.get({ ...secrets, namespace: "other", name: "key" }),
    () => cluster.select({ ...secrets, namespace: "other" }),
    () => cluster.select({ ...secrets, namespace: "*" }),
  ];
  for (const read of reads) {
    const world = (crossNamespace: boolean) => new Cluster(serving({ reads: ["Secret"], crossNamespace }, read));
    assert.deepEqual([await reasonIn(world(false)), await reasonIn(world(true))], ["ReadDenied", "Ready"]);
    assert.deepEqual((await world(true).review(edge)).violations, []);
    await assert.rejects(world(false).review(edge), /crossNamespace/);
  }
});

test("a reconciler reads its parent without access, and a policy does not", async () => {
  const world = new Cluster(serving({}, () => cluster.get(edge)));
  assert.equal(await reasonIn(world), "Ready");
  await assert.rejects(world.review(edge), /no access to read Proxy/);
});
