// Runs unchanged Metacontroller hooks as a plugin. `pintle import metacontroller` writes the module that calls this.

import type { Plugin } from "../plugin.ts";
import { adapt } from "./controller.ts";
import { start } from "./server.ts";
import type { Settings } from "./settings.ts";

/** `modules` has a function for each file in `hooks/`, which loads it. */
export function metacontroller(json: object, modules: Record<string, () => unknown>): Plugin {
  const settings = json as Settings;
  const files = new Set(settings.controllers.flatMap(({ hooks }) => Object.values(hooks).map((hook) => hook.file)));
  const servers = new Map([...files].map((file) => [file, start(file, modules[file])]));
  return adapt(settings, ({ file, path }, body) => servers.get(file)!(path, body));
}
