import pytest
from pintle_sdk import InvalidSpec, Only, Plugin, Ref, _traceback, cluster, field, parent, schema
from pintle_sdk.testing import Cluster

QUEUE = {"apiVersion": "example.com/v1", "kind": "Queue", "metadata": {"name": "jobs"}, "spec": {"size": 1}}


@parent(group="example.com", version="v1")
class Queue:
    """Holds messages."""

    size: int = field(min=1, immutable=True, doc="How many.")


@schema
class Config:
    tier: str = "small"


def serving(hook, config=None, **access):
    plugin = Plugin("queues", "1", config=Config)
    plugin.reconcile(Queue, **access)(hook)
    test = Cluster(plugin, config)
    test.apply(QUEUE)
    test.settle()
    return test


def test_the_manifest_follows_from_the_hooks():
    plugin = Plugin("queues", "1", config=Config)
    plugin.reconcile(Queue, adopts=["apps/Deployment"], reads=[Only("Secret", names=["ca"]), "apps/Deployment"])(print)
    plugin.finalize(Queue)(print)
    manifest = plugin.manifest()
    assert manifest["hooks"] == ["reconcile", "finalize"]
    assert [(rule["kind"], rule["verbs"], rule["names"]) for rule in manifest["access"]["objects"]] == [
        ("Secret", ["read"], ["ca"]),
        ("Deployment", ["adopt", "read", "write"], []),
    ]
    assert manifest["configSchema"]["additionalProperties"] is False
    [crd] = manifest["crds"]
    assert crd["metadata"]["name"] == "queues.example.com"
    assert crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["size"] == {
        "type": "integer",
        "format": "int64",
        "description": "How many.",
        "minimum": 1,
        "x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "is immutable"}],
    }


def test_a_hook_gets_the_decoded_configuration():
    def report(queue, out):
        out.status({"tier": queue.config.tier})

    assert serving(report).object(QUEUE).at("status", "tier") == "small"
    assert serving(report, {"tier": 1}).condition(QUEUE, "Stalled").message == "config.tier: expected a string"


def test_a_read_or_write_without_access_fails():
    secret = Ref("v1", "Secret", "ca")
    assert serving(lambda _, out: out.status(cluster.get(secret))).condition(QUEUE, "Stalled").reason == "ReadDenied"
    assert serving(lambda _, out: out.keep(secret) and None).condition(QUEUE, "Stalled").reason == "AccessDenied"


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        (lambda _, out: [QUEUE], "must return nothing"),
        (lambda _, out: out.add(QUEUE, write="upsert"), "write must be one of"),
        (lambda _, out: out.add(QUEUE, yields="spec.size"), "takes a list"),
        (lambda _, out: out.add(QUEUE, before=[]), "has no option 'before'"),
        (lambda _, out: out.condition("Ready", "True", "Fine"), "True, False or None"),
    ],
)
def test_a_slip_in_a_hook_is_named(hook, message):
    with pytest.raises((TypeError, ValueError), match=message):
        serving(hook)


def test_policies_refuse_and_see_earlier_mutations():
    plugin = Plugin("queues", "1")

    @plugin.review(Queue, mutates=True)
    def double(review, verdict):
        verdict.mutate({**review.object, "spec": {"size": review.spec.size * 2}})

    @plugin.review(Queue)
    def limit(review, verdict):
        verdict.warn(review.operation)
        if review.spec.size > 2:
            raise InvalidSpec("spec.size", "is too large")

    verdict = Cluster(plugin).review(QUEUE)
    assert (verdict.violations, verdict.warnings, verdict.mutated["spec"]) == ([], ["create"], {"size": 2})
    assert Cluster(plugin).review(QUEUE | {"spec": {"size": 2}}).violations == ["spec.size: is too large"]


def test_an_exception_is_told_with_its_place_and_its_cause():
    source = "def fail():\n    try:\n        {}['port']\n    except KeyError:\n        raise OSError('no port')\nfail()"
    with pytest.raises(OSError, match="no port") as raised:
        exec(compile(source, "/0/shop.py", "exec"), {})  # noqa: S102
    assert _traceback.summary(raised.value) == "OSError: no port at shop.py:5"
    assert "called from shop.py:6" in _traceback.details(raised.value)
    assert _traceback.details(raised.value).endswith("caused by KeyError: 'port' at shop.py:3")


def queue(name, size=1, **metadata):
    return QUEUE | {"metadata": {"name": name, **metadata}, "spec": {"size": size}}


def test_a_read_by_class_has_a_decoded_spec():
    def report(_, out):
        sizes = [each.spec.size for each in cluster.select(Queue, {"tier": "a"})]
        found = [cluster.get(Queue, "big").spec.size, cluster.get("example.com/v1/Queue", "big").spec]
        out.status({"sizes": sizes, "found": found, "absent": cluster.get(Queue, "big", namespace="other") is None})

    plugin = Plugin("queues", "1")
    plugin.reconcile(Queue, reads=[Queue], cross_namespace=True)(report)
    test = Cluster(plugin)
    for each in (QUEUE, queue("big", 9, labels={"tier": "a"})):
        test.apply(each)
    test.settle()
    status = test.object(QUEUE)["status"]
    assert (status["sizes"], status["found"], status["absent"]) == ([9], [9, {"size": 9}], True)


def test_a_bad_spec_in_a_read_names_its_object_and_fails_only_when_used():
    test = serving(lambda _, out: out.status({"count": len(cluster.select(Queue))}), reads=[Queue])
    test.apply(queue("odd", "many"))
    test.settle()
    assert test.object(QUEUE).at("status", "count") == 2

    test = serving(lambda _, out: out.status({"sizes": [each.spec for each in cluster.select(Queue)]}), reads=[Queue])
    test.apply(queue("odd", "many"))
    test.settle()
    assert test.condition(QUEUE, "Stalled").message == "Queue/odd: spec.size: expected an integer"


@pytest.mark.parametrize("arguments", [[Queue], ["v1/Secret"], [QUEUE, "jobs"]])
def test_a_get_takes_a_kind_and_a_name_or_a_target(arguments):
    with pytest.raises(TypeError, match="a kind and a name"):
        cluster.get(*arguments)


def test_the_place_of_an_exception_is_never_in_the_standard_library_or_the_bindings():
    scope = {}
    exec(compile("import json\ndef read():\n    json.loads('')", "/world/wit_world/cluster.py", "exec"), scope)  # noqa: S102
    with pytest.raises(ValueError, match="Expecting value") as raised:
        exec(compile("read()", "/0/shop.py", "exec"), scope)  # noqa: S102
    assert _traceback.summary(raised.value).endswith(" at shop.py:1")
