"""The policy: a Trial spells out its verdict."""

from typing import Any

from pintle_sdk import Failure, Ref, Review, Verdict, cluster

from .script import Config

TRIAL = "test.pintle.dev/Trial"


def judge(review: Review[Any, Config], verdict: Verdict) -> None:
    trial = review.object or review.old_object
    spec = (trial.get("spec") if trial else None) or {}
    if spec.get("fail"):
        raise Failure("Scripted", spec["fail"])
    other = cluster.get(Ref("test.pintle.dev/v1", "Trial", spec["read"])) if spec.get("read") else None
    facts = [
        review.origin,
        review.operation,
        review.target.name,
        review.subresource or "-",
        (review.user or {}).get("username", "-"),
        review.old_object["spec"].get("word", "-") if review.old_object else "-",
        other["spec"].get("word", "-") if other else "-",
        review.config.labels.get("team", "-"),
    ]
    verdict.warn(" ".join(facts))
    for violation in spec.get("violations", {}).get(review.operation, []):
        verdict.deny(violation)
    if spec.get("mutate") and review.object:
        verdict.mutate({**review.object, "spec": {**spec, "word": spec["mutate"]}})
