// Builds with the real engine.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test, type TestContext } from "node:test";
import { fileURLToPath } from "node:url";

import { bundle } from "../src/build/bundle.ts";
import { componentOf } from "../src/build/engine.ts";

const WIT = fileURLToPath(new URL("../../../wit/plugin.wit", import.meta.url));

async function build(context: TestContext, source: string): Promise<Buffer> {
  const folder = mkdtempSync(join(tmpdir(), "pintle-js-test-"));
  context.after(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "index.js"), source);
  return Buffer.from(await componentOf(await bundle(folder, "index.js"), WIT));
}

test("a plugin that cannot be loaded is reported with the author's line, and none of the bundle's", async (context) => {
  const message = "the plugin cannot be loaded: exception at index.js:2: RangeError: no shop";
  await assert.rejects(build(context, "let a;\nthrow new RangeError('no shop');"), { message });
});

test("the snapshot holds a function's text once", async (context) => {
  const component = await build(
    context,
    `import { plugin, policy } from "pintle-sdk";
    function review() { return 1234567 + 7654321; }
    export default plugin({ name: "a", version: "1", hooks: [policy({ review })] });`,
  );
  assert.equal(component.toString("latin1").match(/1234567 \+ 7654321/g)?.length, 1);
});
