// A plugin with two kinds, which reads many objects of one into a child of the other.

import assert from "node:assert/strict";
import { test } from "node:test";

import { cluster, plugin, reconciler, resource, s, type KubeObject } from "pintle-sdk";
import { Cluster } from "pintle-sdk/testing";

const api = { group: "example.com", version: "v1" };
const backends = s.array(s.object({ service: s.string(), port: s.integer().default(80) }));
const Route = resource({ ...api, kind: "Route", spec: s.object({ path: s.string().default("/"), backends }) });
const Proxy = resource({ ...api, kind: "Proxy", spec: s.object({}) });
const edge = { apiVersion: "example.com/v1", kind: "Proxy", metadata: { name: "edge" } };

function route(name: string, metadata: object = {}): KubeObject {
  const spec = { backends: [{ service: name }] };
  return { apiVersion: "example.com/v1", kind: "Route", metadata: { name, ...metadata }, spec };
}

function clusterWith(reconcile: Parameters<typeof reconciler>[1]["reconcile"] = () => {}): Cluster {
  const hooks = [
    reconciler(Proxy, { reads: [Route], writes: [Route], reconcile }),
    reconciler(Route, { reconcile() {} }),
  ];
  return new Cluster(plugin({ name: "gateway", version: "1", hooks }));
}

test("a resource is a query, alone or with options", async () => {
  const names = (objects: KubeObject[]): string[] => objects.map(({ metadata }) => metadata.name);
  const world = clusterWith((_, out) => {
    out.status({ all: names(cluster.select(Route)), some: names(cluster.select({ ...Route, labelSelector: "a=b" })) });
  });
  for (const object of [edge, route("shop", { labels: { a: "b" } }), route("blog")]) world.apply(object);
  await world.settle();
  const { all, some } = world.object("Proxy/edge").status;
  assert.deepEqual({ all, some }, { all: ["blog", "shop"], some: ["shop"] });
  assert.throws(() => cluster.select({ ...Route, labels: "a=b" }), /a query has no option labels/);
});

test("an object keeps the time of its creation, or the one that it is given", async () => {
  const world = clusterWith();
  world.apply(route("first"));
  await world.advance("90.5s");
  for (const name of ["first", "second"]) world.apply(route(name));
  world.apply(route("third", { creationTimestamp: "2020-01-01T00:00:00Z" }));
  assert.deepEqual(
    world.list("Route").map(({ metadata }) => metadata.creationTimestamp),
    ["2030-01-01T00:00:00Z", "2030-01-01T00:01:30Z", "2020-01-01T00:00:00Z"],
  );
});

test("a custom resource gets its defaults, and as a child is not written again for them", async () => {
  const world = clusterWith((_, out) => void out.add(route("made")));
  world.apply(edge);
  await world.settle();
  assert.deepEqual(world.object("Route/made").spec, { path: "/", backends: [{ service: "made", port: 80 }] });
  assert.deepEqual(world.takeWrites(), ["apply Route/made"]);
  assert.equal(world.condition("Proxy/edge", "Ready")?.status, "True");
});

test("a name may have a namespace", () => {
  const world = clusterWith();
  world.apply(route("shop", { namespace: "team" }));
  assert.equal(world.get("Route/shop"), undefined);
  assert.equal(world.object("Route/shop in team").metadata.namespace, "team");
});

test("a column in the form of a CRD's is refused in words", () => {
  const define = (column: object) => () => resource({ ...api, kind: "A", spec: s.object({}), columns: [column] });
  assert.throws(define({ name: "Host", jsonPath: ".spec.host" }), /no option jsonPath: choose from name, path, wide/);
  assert.throws(define({ name: "Host" }), /a column's path must be a string/);
});
