// A plugin for testing hosts: its parent spells out the answer. plugins/echo/README.md specifies it.

import { InvalidError, parseJson, plugin, reconciler, resource, s } from "pintle-sdk";
import type { Infer, Json } from "pintle-sdk";

import { answer, finish } from "./answer.ts";
import { config, finalScript, script, type AnyEcho } from "./script.ts";
import { judge } from "./trial.ts";

const SPEC_ANNOTATION = "test.pintle.dev/spec";

const shared = {
  group: "test.pintle.dev",
  version: "v1",
  status: s.freeForm<object>().describe("Whatever the spec asks for."),
};
const Echo = resource({ ...shared, kind: "Echo", plural: "echoes", spec: script });
const ClusterEcho = resource({
  ...shared,
  kind: "ClusterEcho",
  plural: "clusterechoes",
  spec: script,
  scope: "Cluster",
});
const FinalEcho = resource({ ...shared, kind: "FinalEcho", plural: "finalechoes", spec: finalScript });
const ServiceAccount = { apiVersion: "v1", kind: "ServiceAccount" };

function annotatedSpec({ metadata }: AnyEcho): Infer<typeof finalScript> {
  let spec: Json;
  try {
    spec = parseJson(metadata.annotations?.[SPEC_ANNOTATION] ?? "{}");
  } catch {
    throw new InvalidError(SPEC_ANNOTATION, "is not JSON");
  }
  return finalScript.decode(spec, SPEC_ANNOTATION);
}

const hooks = [
  reconciler(Echo, {
    config,
    reads: ["*"],
    adopts: ["*"],
    patches: ["*"],
    crossNamespace: true,
    reconcile: (parent, out) => answer(parent, parent.spec, out),
  }),
  reconciler(ClusterEcho, { config, reconcile: (parent, out) => answer(parent, parent.spec, out) }),
  reconciler(FinalEcho, {
    config,
    reconcile: (parent, out) => answer(parent, parent.spec, out),
    finalize: (parent, out, why) => finish(parent, parent.spec.finalize, out, why),
  }),
  reconciler(ServiceAccount, {
    config,
    decorator: true,
    labelSelector: "test.pintle.dev/echo",
    annotationSelector: SPEC_ANNOTATION,
    reconcile: (parent, out) => answer(parent, annotatedSpec(parent), out),
    finalize: (parent, out, why) => finish(parent, annotatedSpec(parent).finalize, out, why),
  }),
  judge,
];

export default plugin({ name: "echo", version: "0.1.0", hooks });
