// The policy: a Trial spells out its verdict.

import { cluster, PluginError, policy, type KubeObject, type Operation } from "pintle-sdk";

import { config } from "./script.ts";

const Trial = { apiVersion: "test.pintle.dev/v1", kind: "Trial" };

interface Spec {
  word?: string;
  read?: string;
  fail?: string;
  mutate?: string;
  violations?: Partial<Record<Operation, string[]>>;
}

const specOf = (trial: KubeObject | undefined): Spec => (trial?.spec ?? {}) as Spec;

export const judge = policy({
  config,
  mutates: [Trial],
  reads: [Trial],
  operations: ["create", "update", "delete"],
  subresources: ["status"],
  review(review, verdict) {
    const { origin, operation, target, subresource, user, object, oldObject } = review;
    const spec = specOf(object ?? oldObject);
    if (spec.fail) throw new PluginError("Scripted", spec.fail);
    const other = spec.read ? cluster.get({ ...Trial, name: spec.read }) : undefined;
    const words = [specOf(oldObject).word, specOf(other).word, review.config.labels.team];
    const facts = [origin, operation, target.name, subresource, user?.username, ...words];
    verdict.warn(facts.map((fact) => fact ?? "-").join(" "));
    for (const violation of spec.violations?.[operation] ?? []) verdict.deny(violation);
    if (spec.mutate && object) verdict.mutate({ ...object, spec: { ...spec, word: spec.mutate } });
  },
});
