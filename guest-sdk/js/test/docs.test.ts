// Runs the example in the reference, which brings its own test.

import { readFileSync } from "node:fs";

import { transformSync } from "esbuild";

const page = readFileSync(new URL("../../../docs/js-sdk.md", import.meta.url), "utf8");
const source = [...page.matchAll(/```ts\n(.*?)```/gs)].map(([, block]) => block).join("\n");
if (!source.includes("test(")) throw new Error("the reference has no example with a test");
const resolved = source.replace(/"(pintle-sdk[/a-z]*)"/g, (_, name) => JSON.stringify(import.meta.resolve(name)));
await import(`data:text/javascript,${encodeURIComponent(transformSync(resolved, { loader: "ts" }).code)}`);
