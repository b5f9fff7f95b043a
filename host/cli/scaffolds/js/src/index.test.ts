import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { Cluster } from "pintle-sdk/testing";

import plugin from "./index.ts";

test("an App is ready once its Deployment is", async () => {
  const cluster = new Cluster(plugin);
  cluster.applyYaml(readFileSync(new URL("../examples/hello.yaml", import.meta.url), "utf8"));
  await cluster.settle();
  assert.deepEqual(cluster.children("App/hello"), ["Deployment/hello", "Secret/hello"]);
  assert.equal(cluster.condition("App/hello", "Ready")?.status, "False");

  cluster.makeReady("Deployment/hello");
  await cluster.settle();
  assert.equal(cluster.condition("App/hello", "Ready")?.status, "True");
});
