import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

const REPOSITORY = new URL("../../../", import.meta.url);
const SHARED = ["wit/plugin.wit", "LICENSE"];
const OWN = ["package.json", "README.md", ".gitignore", "bin", "src"].map((path) => `guest-sdk/js/${path}`);

test("the tarball has the contract, the licence and every entry point", (context) => {
  // Packing puts files beside the SDK for a moment, where a build in another test would find them.
  const copy = mkdtempSync(join(tmpdir(), "pintle-js-test-"));
  context.after(() => rmSync(copy, { recursive: true }));
  for (const path of [...SHARED, ...OWN]) cpSync(new URL(path, REPOSITORY), join(copy, path), { recursive: true });
  const cwd = join(copy, "guest-sdk/js");
  const [tarball] = JSON.parse(execFileSync("npm", ["pack", "--dry-run", "--json"], { cwd, encoding: "utf8" }));
  const packed = new Set(tarball.files.map(({ path }: { path: string }) => path));
  const { exports, bin } = JSON.parse(readFileSync(join(cwd, "package.json"), "utf8"));
  for (const path of ["plugin.wit", "LICENSE", "README.md", ...Object.values<string>({ ...exports, ...bin })]) {
    assert.ok(packed.has(join(path)), `${path} is not packed`);
  }
  assert.ok(!existsSync(join(cwd, "plugin.wit")), "a copy that stays would hide later changes of the contract");
});
