import assert from "node:assert/strict";
import { test } from "node:test";

import { metacontroller } from "pintle-sdk/metacontroller";
import { Cluster } from "pintle-sdk/testing";

import { createServer } from "../src/metacontroller/http.ts";
import { start } from "../src/metacontroller/server.ts";

const [CREW, NOTE] = ["Crew/crew", "ConfigMap/note"];
const thing = (kind, name, labels = {}, namespace = undefined) => ({
  apiVersion: "v1",
  kind,
  metadata: { name, namespace, labels },
});

async function serving(respond, objects = [], { method = "InPlace", version = "v1", rules = [] } = {}) {
  const kind = { apiVersion: "example.com/v1", kind: "Crew" };
  const controller = {
    object: { metadata: { name: "crew" } },
    parents: [kind],
    children: [{ apiVersion: "v1", kind: "ConfigMap", namespaced: true, method, checks: [] }],
    hooks: { sync: { file: "sync", version }, customize: { file: "customize", version } },
  };
  const access = { objects: [{ group: "*", kind: "*", verbs: ["*"] }], crossNamespace: true };
  const settings = {
    manifest: { name: "crew", version: "1", hooks: ["reconcile"], parents: [kind], access },
    controllers: [controller],
    kinds: { "v1/secrets": { kind: "Secret", namespaced: true }, "v1/nodes": { kind: "Node", namespaced: false } },
  };
  const modules = {
    sync: () => async (context) => ({ status: 200, ...respond(context.request.body) }),
    customize: () => ({ default: async () => ({ status: 200, body: { relatedResources: rules } }) }),
  };
  const cluster = new Cluster(metacontroller(settings, modules));
  const selector = { matchExpressions: [{ key: "app", operator: "In", values: ["a", "b"] }] };
  for (const object of [{ ...kind, metadata: { name: "crew" }, spec: { selector } }, ...objects]) cluster.apply(object);
  await cluster.settle();
  return cluster;
}

test("the version of a hook decides its keys and its reach", async () => {
  const respond = ({ children, related }) => {
    const seen = Object.entries({ ...children, ...related }).map(([kind, objects]) => [kind, Object.keys(objects)]);
    return {
      body: { status: { seen: Object.fromEntries(seen) }, children: [thing("ConfigMap", "note", { app: "a" })] },
    };
  };
  const secrets = [thing("Secret", "near"), thing("Secret", "far", {}, "shared")];
  const objects = [...secrets, thing("Node", "one"), thing("Namespace", "shared", { open: "yes" })];
  for (const [version, namespaceSelector, keys] of [
    ["v1", null, { "ConfigMap.v1": ["note"], "Secret.v1": ["near"], "Node.v1": [] }],
    [
      "v2",
      { matchLabels: { open: "yes" } },
      { "ConfigMap.v1": ["default/note"], "Secret.v1": ["shared/far"], "Node.v1": ["one"] },
    ],
  ]) {
    const rules = [
      { apiVersion: "v1", resource: "secrets", namespaceSelector },
      { apiVersion: "v1", resource: "nodes" },
    ];
    assert.deepEqual((await serving(respond, objects, { version, rules })).object(CREW).status.seen, keys);
  }
});

test("a hook that returns what it observes settles", async () => {
  const respond = ({ parent, children }) => {
    const note = children["ConfigMap.v1"].note ?? thing("ConfigMap", "note", { app: "a" });
    return { body: { status: parent.status, children: [note] } };
  };
  for (const method of ["OnDelete", "Recreate", "InPlace", "RollingRecreate", "RollingInPlace"]) {
    const cluster = await serving(respond, [], { method });
    assert.ok(!cluster.takeWrites().includes(`delete ${NOTE}`), method);
    cluster.makeFailed(NOTE, "");
    await cluster.settle();
    assert.equal(cluster.condition(CREW, "Ready").reason, "ChildFailed", method);
  }
});

test("an orphan is adopted only if it is selected, and goes if it is not returned", async () => {
  const orphans = [thing("ConfigMap", "note", { app: "b" }), thing("ConfigMap", "other", { app: "c" })];
  const cluster = await serving(() => ({ body: {} }), orphans);
  assert.deepEqual(
    cluster.list("ConfigMap").map(({ metadata }) => metadata.name),
    ["other"],
  );
});

test("conditions and resyncs are carried over", async () => {
  const condition = { type: "Complete", status: "False", reason: "not yet!", message: "soon" };
  const cluster = await serving(() => ({ body: { status: { conditions: [condition] }, resyncAfterSeconds: 1.5 } }));
  assert.deepEqual(cluster.condition(CREW, "Complete"), { ...condition, reason: "notyet" });
  assert.equal(cluster.nextWake(CREW) - cluster.now, 1500);
});

test("a bad response is named and changes no child", async () => {
  for (const [response, message] of [
    [{ status: 500, body: "no luck" }, /answered 500: no luck/],
    [{ body: "<html>" }, /is no JSON object/],
    [{ body: { children: {} } }, /`children` has the wrong type/],
    [{ body: { children: [null] } }, /lacks apiVersion/],
    [{ body: { children: [thing("Pod", "a", { app: "a" })] } }, /no such child/],
    [{ body: { children: [thing("ConfigMap", "a", { app: "c" })] } }, /do not match/],
  ]) {
    const cluster = await serving(() => response, [thing("ConfigMap", "note", { app: "a" })]);
    assert.match(cluster.condition(CREW, "Ready").message, message);
    assert.ok(cluster.get(NOTE));
  }
});

test("a server may read its request by events or in a loop", async () => {
  const byEvents = (request, response) => {
    let body = "";
    request.on("data", (chunk) => (body += chunk)).on("end", () => response.writeHead(201).end(request.url + body));
  };
  const inLoop = async (request, response) => {
    response.statusCode = 201;
    response.write(request.url);
    for await (const chunk of request) response.write(chunk);
    response.end();
  };
  for (const handler of [byEvents, inLoop]) {
    const server = start("hook.js", () => void createServer(handler).listen(80));
    assert.deepEqual(await server("/sync", "é😀"), { status: 201, body: "/syncé😀" });
  }
  assert.throws(() => start("hook.js", () => ({})), /neither exports a function nor/);
});
