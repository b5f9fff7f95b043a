// The file metacontroller.json, which `pintle import metacontroller` writes.

import { PluginError } from "../errors.ts";
import type { Manifest } from "../manifest.ts";
import type { Kind, KubeObject } from "../objects.ts";

/** What a hook returns, or a schema holds, is checked only where it is used. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Loose = Record<string, any>;

export interface ScopedKind extends Kind {
  namespaced: boolean;
}

export interface ChildKind extends ScopedKind {
  method: "OnDelete" | "Recreate" | "InPlace" | "RollingRecreate" | "RollingInPlace";
  checks: { type: string; status?: string; reason?: string }[];
}

export interface Hook {
  file: string;
  path: string;
  version: string;
}

export interface Controller {
  object: KubeObject;
  decorator: boolean;
  generateSelector: boolean;
  resyncSeconds: number;
  parents: Kind[];
  children: ChildKind[];
  hooks: { sync: Hook; finalize?: Hook; customize?: Hook };
}

export interface Settings {
  manifest: Manifest;
  controllers: Controller[];
  /** By API version and plural, such as `apps/v1/deployments`. */
  kinds?: Record<string, { kind: string; namespaced: boolean }>;
}

export function hookFailed(message: string, transient = false): never {
  throw new PluginError("HookFailed", message, { transient });
}

export function isOf(object: Kind, kind: Kind): boolean {
  return object.apiVersion === kind.apiVersion && object.kind === kind.kind;
}
