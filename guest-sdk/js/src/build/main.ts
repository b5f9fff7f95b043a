// `pintle-js`, which `pintle build` runs.

import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

import { bundle } from "./bundle.ts";
import { componentOf } from "./engine.ts";

const USAGE = `Usage:
  pintle-js build DIR FILE   write the plugin in DIR to FILE as a component
  pintle-js digest DIR       print a digest of all that the component is made from`;
const DEFAULT_ENTRIES = ["src/index.ts", "src/index.js", "index.ts", "index.js"];

const inPackage = (path: string): string => fileURLToPath(new URL(`../../${path}`, import.meta.url));
// A package has its own copy of the contract. In Pintle's repository there is only the original.
const WIT = existsSync(inPackage("plugin.wit")) ? inPackage("plugin.wit") : inPackage("../../wit/plugin.wit");

function entryOf(folder: string): string {
  const file = join(folder, "package.json");
  const { main } = JSON.parse(readFileSync(file, "utf8").replace(/^\uFEFF/, "")) as { main?: unknown };
  const entry = main ?? DEFAULT_ENTRIES.find((path) => existsSync(join(folder, path)));
  if (typeof entry === "string" && existsSync(join(folder, entry))) return entry;
  throw new Error(`the plugin has no entry module: write src/index.ts, or name another as "main" in ${file}`);
}

async function run([command, folder, output, ...surplus]: string[]): Promise<void> {
  if (command === "digest" && folder && !output) {
    const source = await bundle(folder, entryOf(folder));
    const inputs = [
      source,
      readFileSync(WIT),
      readFileSync(inPackage("package.json")),
      readFileSync(inPackage("src/build/engine.ts")),
    ];
    console.log(inputs.reduce((hash, input) => hash.update(input), createHash("sha256")).digest("hex"));
  } else if (command === "build" && folder && output && surplus.length === 0) {
    writeFileSync(output, await componentOf(await bundle(folder, entryOf(folder)), WIT));
  } else {
    throw new Error(`these arguments are no command\n${USAGE}`);
  }
}

try {
  await run(process.argv.slice(2));
} catch (error) {
  const isPrinted = error instanceof Error && "errors" in error;
  if (!isPrinted) console.error(`error: ${error instanceof Error ? error.message : error}`);
  process.exitCode = 1;
}
