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
