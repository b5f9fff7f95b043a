// Joins a plugin, its dependencies and the SDK into the one module that the engine is given.

import { existsSync, realpathSync } from "node:fs";
import { relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";

import { decode } from "@jridgewell/sourcemap-codec";
import { build, type Plugin } from "esbuild";

import type { LineTable } from "../component/locations.ts";

const SDK_SOURCE = fileURLToPath(new URL("..", import.meta.url));

/** `entry` is a path from `folder`. esbuild prints its own errors. */
export async function bundle(folder: string, entry: string): Promise<string> {
  const root = realpathSync(folder);
  const wiring: Plugin = {
    name: "pintle",
    setup(build) {
      const options = { kind: "import-statement", resolveDir: root } as const;
      build.onResolve({ filter: /^pintle:entry$/ }, () => build.resolve(resolve(root, entry), options));
      // One copy of the SDK, whichever a library may have brought along.
      build.onResolve({ filter: /^pintle-sdk(\/metacontroller)?$/ }, ({ path }) => ({
        path: resolve(SDK_SOURCE, path.replace("pintle-sdk", "."), "index.ts"),
      }));
      if (existsSync(resolve(root, "metacontroller.json"))) {
        build.onResolve({ filter: /^(node:)?http$/ }, () => ({ path: resolve(SDK_SOURCE, "metacontroller/http.ts") }));
      }
    },
  };
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: [resolve(SDK_SOURCE, "component/main.ts")],
    outfile: "plugin.js",
    write: false,
    bundle: true,
    format: "esm",
    platform: "neutral",
    mainFields: ["module", "main"],
    target: "es2022",
    // These become generators, which the SDK's Promise drives: see component/globals.ts.
    supported: { "async-await": false, "async-generator": false, "for-await": false, "top-level-await": false },
    external: ["pintle:plugin/*"],
    define: { global: "globalThis" },
    plugins: [wiring],
    sourcemap: "external",
    sourcesContent: false,
    logLevel: "warning",
  });
  const textOf = (suffix: string): string => outputFiles.find((file) => file.path.endsWith(suffix))?.text ?? "";
  const table = lineTable(root, textOf(".map"));
  // As a string, it costs nothing until an exception needs it.
  const accessor = `function __pintleLineTable() { return JSON.parse(${JSON.stringify(JSON.stringify(table))}); }\n`;
  return textOf(".js") + accessor;
}

function lineTable(root: string, sourceMap: string): LineTable {
  const { sources, mappings } = JSON.parse(sourceMap) as { sources: string[]; mappings: string };
  const files = sources.map((source) => {
    const file = resolve(root, decodeURIComponent(source));
    const isOurs = file.startsWith(SDK_SOURCE) || file.includes(`${sep}promise-polyfill${sep}`);
    return isOurs ? null : relative(root, file);
  });
  const lines = decode(mappings).map((segments) => {
    const stretches: number[] = [];
    for (const [column, file = -1, line = 0] of segments) {
      const isNew = stretches.at(-2) !== file || stretches.at(-1) !== line + 1;
      if (files[file] && isNew) stretches.push(column, file, line + 1);
    }
    return stretches;
  });
  return { files, lines };
}
