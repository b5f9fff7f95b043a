// One sync: builds the request that Metacontroller would send, and turns the response into an answer.

import type { Desired } from "../desired.ts";
import { canonicalJson, isJsonObject, parseJson, stringifyJson } from "../json.ts";
import type { Parent } from "../parent.ts";
import { pluginFromManifest, type Plugin } from "../plugin.ts";
import { byKind, childSelector, observeChildren, observeRelated } from "./observe.ts";
import type { Reply } from "./server.ts";
import { hookFailed, isOf, type Controller, type Hook, type Loose, type Settings } from "./settings.ts";
import { asTheHookLeftIt, report } from "./status.ts";
import { listChildren } from "./update.ts";

type Post = (hook: Hook, body: string) => Promise<Reply>;

const RESPONSE_FIELDS: Record<string, (value: unknown) => boolean> = {
  status: isJsonObject,
  labels: isJsonObject,
  annotations: isJsonObject,
  children: Array.isArray,
  attachments: Array.isArray,
  relatedResources: Array.isArray,
  resyncAfterSeconds: (value) => typeof value === "number",
};

export function adapt(settings: Settings, post: Post): Plugin {
  return pluginFromManifest(settings.manifest, {
    reconcile: async (parent, out) => void (await sync(settings, post, "sync", parent, out)),
    finalize: async (parent, out) => ((await sync(settings, post, "finalize", parent, out)) ? "done" : "pending"),
  });
}

async function call(
  post: Post,
  controller: Controller,
  name: keyof Controller["hooks"],
  request: object,
): Promise<Loose> {
  const text = stringifyJson({ controller: controller.object, ...request });
  const { status, body } = await post(controller.hooks[name]!, text);
  if (status !== 200)
    hookFailed(`the ${name} hook ${status ? `answered ${status}: ${body}` : "sent no response"}`, true);
  let response: unknown;
  try {
    response = parseJson(body);
  } catch {
    // It is reported below.
  }
  if (!isJsonObject(response)) hookFailed(`the response of the ${name} hook is no JSON object`);
  for (const [field, isValid] of Object.entries(RESPONSE_FIELDS)) {
    if (response[field] != null && !isValid(response[field])) {
      hookFailed(`\`${field}\` has the wrong type in the response of the ${name} hook`);
    }
  }
  return response;
}

/** Resolves to whether the parent is finalized. */
async function sync(
  settings: Settings,
  post: Post,
  name: "sync" | "finalize",
  parent: Parent,
  out: Desired,
): Promise<boolean> {
  const controller = settings.controllers.find(({ parents }) => parents.some((kind) => isOf(parent, kind)))!;
  const { decorator, hooks } = controller;
  const stored = decorator ? parent.object : asTheHookLeftIt(parent.object);
  const plural = decorator ? "attachments" : "children";
  const selector = childSelector(parent, controller);
  const observed = observeChildren(parent, controller, selector);
  const customized = hooks.customize && (await call(post, controller, "customize", { parent: stored }));
  const related = observeRelated(parent, customized?.relatedResources ?? [], settings, hooks.customize);
  const response = await call(post, controller, name, {
    [decorator ? "object" : "parent"]: stored,
    [plural]: byKind(parent, hooks[name]!, controller.children, [...observed.values()]),
    related: byKind(parent, hooks[name]!, ...related),
    finalizing: name === "finalize",
  });

  const updated = listChildren(parent, controller, selector, response[plural] ?? [], observed, out);
  for (const delay of [response.resyncAfterSeconds, controller.resyncSeconds]) {
    if (delay > 0) out.wakeAt(parent.now.getTime() + Math.min(delay, 1e9) * 1000);
  }
  if (((parent.metadata.finalizers ?? []) as string[]).some((each) => each.startsWith("metacontroller.io/"))) {
    const message = "Metacontroller's finalizer will hold up a deletion: remove it from metadata.finalizers";
    out.event({ warning: true, reason: "LeftoverFinalizer", message });
  }
  if (decorator) return decorate(parent, response, out) && response.finalized === true;
  report(parent, response.status ?? {}, updated, settings.manifest.crds ?? [], out);
  return response.finalized === true;
}

/** Returns whether the parent has the response's labels and annotations already. */
function decorate(parent: Parent, response: Loose, out: Desired): boolean {
  if (response.status != null && canonicalJson(response.status) !== canonicalJson(parent.object.status)) {
    const message = "the hook returns a status, which a decorator cannot write";
    out.event({ warning: true, reason: "StatusNotWritten", message });
  }
  const fields = (["labels", "annotations"] as const).filter((field) => Object.keys(response[field] ?? {}).length > 0);
  if (fields.length > 0) out.patch(parent, { metadata: Object.fromEntries(fields.map((it) => [it, response[it]])) });
  return fields.every((field) =>
    Object.entries(response[field]).every(([key, value]) => (parent.metadata[field]?.[key] ?? null) === value),
  );
}
