// Has the engine load a bundle, and takes its snapshot.

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { LOAD_FAILURE } from "../component/locations.ts";

/**
 * The snapshot holds every byte of memory that is not zero, the freed ones too. By the time this module runs, the
 * bundle's text and all that its compiler used are free, and the buffers overwrite them.
 */
const ROOT_MODULE = `export * from "./plugin.js";
{
  const zeros = [];
  for (let size = 65536; size >= 256; size /= 2) {
    for (let left = 8; left > 0; left--) zeros.push(new ArrayBuffer(size));
  }
}`;

export async function componentOf(bundle: string, witPath: string): Promise<Uint8Array> {
  const { componentize } = await import("componentize-qjs");
  const moduleRoot = mkdtempSync(join(tmpdir(), "pintle-js-"));
  try {
    const jsPath = join(moduleRoot, "root.js");
    writeFileSync(jsPath, ROOT_MODULE);
    writeFileSync(join(moduleRoot, "plugin.js"), bundle);
    const options = { witPath, world: "plugin", jsSource: ROOT_MODULE, jsPath, moduleRoot, sync: true };
    return (await componentize(options)).component;
  } catch (error) {
    throw new Error(loadFailureIn((error as Error).message), { cause: error });
  } finally {
    rmSync(moduleRoot, { recursive: true });
  }
}

/** The SDK's own words in the engine's report, without the frames in the bundle that follow them. */
function loadFailureIn(report: string): string {
  const start = report.indexOf(LOAD_FAILURE);
  return start < 0 ? report : report.slice(start).replace(/(\n +at .*)*\s*$/, "");
}
