import assert from "node:assert/strict";
import { test } from "node:test";

import { cluster, InvalidError, plugin, policy, reconciler, resource, s } from "pintle-sdk";
import { Cluster } from "pintle-sdk/testing";

const size = s.integer({ minimum: 1 }).immutable().describe("How many.");
const Queue = resource({ group: "example.com", version: "v1", kind: "Queue", spec: s.object({ size }) });
const config = s.object({ tier: s.string().default("small") });
const queue = { apiVersion: "example.com/v1", kind: "Queue", metadata: { name: "jobs" }, spec: { size: 1 } };
const pluginOf = (...hooks) => plugin({ name: "queues", version: "1", hooks });

async function serving(reconcile, options = {}) {
  const test = new Cluster(pluginOf(reconciler(Queue, { config, reconcile })), options);
  test.apply(queue);
  await test.settle();
  return test;
}

test("the manifest follows from the hooks", () => {
  const access = { adopts: ["apps/Deployment"], reads: [{ of: "Secret", names: ["ca"] }, "apps/Deployment"] };
  const { manifest } = pluginOf(reconciler(Queue, { ...access, config, reconcile() {}, finalize: () => "done" }));
  assert.deepEqual(manifest.hooks, ["reconcile", "finalize"]);
  assert.deepEqual(manifest.access.objects, [
    { group: "", kind: "Secret", verbs: ["read"], names: ["ca"], namespaces: [] },
    { group: "apps", kind: "Deployment", verbs: ["adopt", "read", "write"], names: [], namespaces: [] },
  ]);
  assert.equal(manifest.configSchema.additionalProperties, false);
  assert.equal(manifest.crds[0].metadata.name, "queues.example.com");
  assert.deepEqual(manifest.crds[0].spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.size, {
    type: "integer",
    format: "int32",
    description: "How many.",
    minimum: 1,
    "x-kubernetes-validations": [{ rule: "self == oldSelf", message: "is immutable" }],
  });
});

test("a hook, which may be async, gets the decoded configuration", async () => {
  const report = async (parent, out) => out.status({ tier: await parent.config.tier });
  assert.equal((await serving(report)).object(queue).status.tier, "small");
  const refused = await serving(report, { config: { tier: 1 } });
  assert.equal(refused.condition(queue, "Stalled").message, "config.tier: expected a string");
});

test("a read or write without access fails", async () => {
  const secret = { apiVersion: "v1", kind: "Secret", name: "ca" };
  assert.equal((await serving(() => cluster.get(secret))).condition(queue, "Stalled").reason, "ReadDenied");
  assert.equal((await serving((_, out) => out.keep(secret))).condition(queue, "Stalled").reason, "AccessDenied");
});

test("a slip in a hook is named", async () => {
  const slips = [
    [(out) => out.add(queue, { write: "upsert" }), /write must be one of/],
    [(out) => out.add(queue, { yields: "spec.size" }), /must be arrays/],
    [(out) => out.add(queue, { before: [] }), /has no option before/],
    [(out) => out.condition({ type: "Ready", status: "True", reason: "Fine" }), /true, false, or left out/],
  ];
  for (const [slip, message] of slips)
    await assert.rejects(
      serving((_, out) => slip(out)),
      message,
    );
});

test("policies refuse and see earlier mutations", async () => {
  const double = policy({
    mutates: [Queue],
    review: ({ object }, verdict) => verdict.mutate({ ...object, spec: { size: object.spec.size * 2 } }),
  });
  const limit = policy({
    reviews: [Queue],
    review(review, verdict) {
      verdict.warn(review.operation);
      if (review.changedSpec(Queue).size > 2) throw new InvalidError("spec.size", "is too large");
    },
  });
  const test = new Cluster(pluginOf(double, limit));
  const mutated = { ...queue, spec: { size: 2 } };
  assert.deepEqual(await test.review(queue), { violations: [], warnings: ["create"], mutated });
  assert.deepEqual((await test.review(mutated)).violations, ["spec.size: is too large"]);
});
