// Runs the examples in the reference. The first brings its own test.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { transformSync } from "esbuild";
import { Cluster } from "pintle-sdk/testing";

const page = readFileSync(new URL("../../../docs/js-sdk.md", import.meta.url), "utf8");
const source = [...page.matchAll(/```ts\n(.*?)```/gs)].map(([, block]) => block).join("\n");
if (!source.includes("test(")) throw new Error("the reference has no example with a test");
const resolved = source.replace(/"(pintle-sdk[/a-z]*)"/g, (_, name) => JSON.stringify(import.meta.resolve(name)));
const { code } = transformSync(resolved, { loader: "ts" });
const { gateway } = await import(`data:text/javascript,${encodeURIComponent(code)}`);

test("the oldest Route has the host, and then the next", async () => {
  const cluster = new Cluster(gateway);
  const apply = (kind: string, name: string, spec: object) =>
    cluster.apply({ apiVersion: "example.com/v1", kind, metadata: { name, labels: { proxy: "edge" } }, spec });
  apply("Proxy", "edge", {});
  for (const name of ["old", "new"]) {
    apply("Route", name, { host: "shop.test", service: name });
    await cluster.advance("1m");
  }
  const outcome = () => [cluster.object("ConfigMap/edge").data, cluster.object("Route/new").status];
  assert.deepEqual(outcome(), [{ "shop.test": "old" }, { accepted: false, conflictsWith: "old" }]);
  cluster.delete("Route/old");
  await cluster.settle();
  assert.deepEqual(outcome(), [{ "shop.test": "new" }, { accepted: true }]);
});
