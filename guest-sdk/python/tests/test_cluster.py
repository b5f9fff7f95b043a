"""The test cluster, driven by `echo`."""

from datetime import timedelta

import pytest
from pintle_sdk import Event, Object, Ref
from pintle_sdk.testing import Cluster

from echo import plugin

JOB = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "work"}}
AFTER_JOB = [{"apiVersion": "batch/v1", "kind": "Job", "name": "work"}]


def note(name, value="1", **metadata):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}, "data": {"value": value}}


def settled(spec, *objects, kind="Echo"):
    cluster = Cluster(plugin)
    for each in objects:
        cluster.apply(each)
    app = cluster.apply({"apiVersion": "test.pintle.dev/v1", "kind": kind, "metadata": {"name": "app"}, "spec": spec})
    cluster.settle()
    return cluster, app


def test_a_child_waits_for_the_one_that_it_is_after():
    cluster, app = settled({"children": [{"object": note("late"), "after": AFTER_JOB}, {"object": JOB}]})
    assert cluster.children(app) == ["Job/work"]
    cluster.make_failed(JOB, "exit 1")
    cluster.settle()
    assert cluster.condition(app, "Stalled").message == "Job/work: exit 1"
    cluster.make_ready(JOB)
    cluster.settle()
    assert cluster.children(app) == ["ConfigMap/late", "Job/work"]


def test_an_unlisted_child_goes_unless_it_is_retained_or_the_answer_is_empty():
    cluster, app = settled(
        {"objects": [note("a"), note("b")], "children": [{"object": note("c"), "removal": "retain"}]}
    )
    cluster.edit(app, {"spec": {"objects": [note("a")], "children": None}})
    cluster.settle()
    assert cluster.children(app) == ["ConfigMap/a", "ConfigMap/c"]
    cluster.edit(app, {"spec": {"objects": None}})
    cluster.settle()
    assert (cluster.condition(app, "Stalled").reason, len(cluster.children(app))) == ("EmptyAnswer", 2)


@pytest.mark.parametrize(("adopt", "reason", "value"), [(False, "ChildConflict", "theirs"), (True, "Ready", "ours")])
def test_a_foreign_object_changes_only_when_adopted(adopt, reason, value):
    cluster, app = settled({"children": [{"object": note("a", "ours"), "adopt": adopt}]}, note("a", "theirs"))
    assert (cluster.condition(app, "Ready").reason, cluster.object(note("a")).at("data", "value")) == (reason, value)


def test_a_generated_value_lasts_for_its_revision():
    secret = Ref("v1", "Secret", "key")

    def spec(revision):
        return {"children": [{"object": secret.stub(), "generate": [{"key": "k", "length": 9, "revision": revision}]}]}

    cluster, app = settled(spec("1"))
    values = []
    for revision in "112":
        cluster.edit(app, {"spec": spec(revision) | {"data": len(values)}})
        cluster.settle()
        values.append(cluster.object(secret).secret_text("k"))
    assert values[0] == values[1] != values[2]
    assert len(values[2]) == 9


def test_reads_logs_and_events_are_seen():
    spec = {
        "gets": [{"kind": "ConfigMap", "name": "a", "path": "/data/value"}, {"kind": "ConfigMap", "name": "none"}],
        "selects": [{"kind": "ConfigMap", "labelSelector": "tier in (x,y),!off"}],
        "logs": [{"level": "warn", "message": "careful"}],
        "events": [{"reason": "Greeted"}],
    }
    cluster, app = settled(spec, note("a", labels={"tier": "x"}), note("b", labels={"tier": "x", "off": ""}), note("c"))
    assert cluster.object(app).at("status", "gets") == [{"found": True, "value": "1"}, {"found": False}]
    assert cluster.object(app).at("status", "selects") == [{"names": ["default/a"]}]
    assert set(cluster.take_log()) == {"warn: careful"}
    assert cluster.events(app) == [Event("Greeted")]


def test_time_passes_only_when_the_test_says():
    cluster, app = settled({"children": [{"object": note("a"), "notBefore": "2030-01-01T01:00:00Z"}]})
    cluster.advance(timedelta(minutes=59))
    assert cluster.children(app) == []
    cluster.advance(timedelta(minutes=1))
    assert cluster.children(app) == ["ConfigMap/a"]


def test_a_parent_stays_until_finalize_is_done():
    cluster, app = settled(
        {"objects": [note("a")], "finalize": {"objects": [JOB], "until": AFTER_JOB}}, kind="FinalEcho"
    )
    cluster.delete(app)
    cluster.settle()
    assert cluster.children(app) == ["ConfigMap/a", "Job/work"]
    cluster.make_ready(JOB)
    cluster.settle()
    assert [cluster.get(each) for each in (app, JOB, note("a"))] == [None] * 3


def test_a_failure_is_reported_and_an_exception_fails_the_test():
    cluster, app = settled({"misbehave": {"fail": {"message": "no such tier"}}})
    assert cluster.condition(app, "Stalled").message == "no such tier"
    with pytest.raises(RuntimeError, match="biscuits"):
        settled({"misbehave": {"panic": "out of biscuits"}})


def test_an_object_keeps_the_time_of_its_creation():
    cluster, _ = settled({}, note("first"), note("given", creationTimestamp="2020-01-01T00:00:00Z"))
    cluster.advance(timedelta(seconds=90.5))
    for name in ("first", "second"):
        cluster.apply(note(name, "2"))
    times = [cluster.object(note(name)).created.isoformat() for name in ("given", "first", "second")]
    assert times == ["2020-01-01T00:00:00+00:00", "2030-01-01T00:00:00+00:00", "2030-01-01T00:01:30+00:00"]
    assert Object(note("unstored")).created > cluster.now
