import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { Cluster } from "pintle-sdk/testing";

import site from "./index.ts";

async function hello(): Promise<Cluster> {
  const cluster = new Cluster(site);
  cluster.applyYaml(readFileSync(new URL("../../../../../plugins/site/examples/hello.yaml", import.meta.url), "utf8"));
  await cluster.settle();
  return cluster;
}

test("a site is ready once its Deployment is", async () => {
  const cluster = await hello();
  assert.deepEqual(cluster.children("Site/hello"), ["ConfigMap/hello", "Deployment/hello", "Service/hello"]);
  assert.equal(cluster.condition("Site/hello", "Ready")?.status, "False");

  cluster.makeReady("Deployment/hello");
  await cluster.settle();
  assert.equal(cluster.condition("Site/hello", "Ready")?.status, "True");
});

test("new content changes the ConfigMap and no other child", async () => {
  const cluster = await hello();
  cluster.takeWrites();
  cluster.edit("Site/hello", { spec: { content: "Closed today" } });
  await cluster.settle();
  assert.deepEqual(cluster.takeWrites(), ["apply ConfigMap/hello"]);
  assert.equal(cluster.object("ConfigMap/hello").data["index.html"], "Closed today");
});
