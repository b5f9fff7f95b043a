"""What a plugin defines, and what the test cluster refuses it as a host does."""

from collections.abc import Callable
from typing import Any

import pytest
from pintle_sdk import Failure, Plugin, Ref, cluster, parent
from pintle_sdk.testing import Cluster

EDGE = Ref("example.com/v1", "Proxy", "edge").stub()
READS_ELSEWHERE = [
    lambda: cluster.get(Ref("v1", "Secret", "key", "other")),
    lambda: cluster.select("v1/Secret", namespace="other"),
    lambda: cluster.select("v1/Secret", all_namespaces=True),
]


@parent(group="example.com", version="v1")
class Proxy:
    pass


@parent(group="example.com", version="v1", cluster=True)
class Zone:
    pass


@parent(group="example.com", version="v1", crd=False)
class Foreign:
    pass


def serving(hook: Callable[[], object] = lambda: None, **options: Any) -> Plugin:
    def call(*_: object) -> None:
        hook()

    plugin = Plugin("gateway", "1")
    plugin.reconcile(Proxy, **options)(call)
    plugin.review(Proxy)(call)
    return plugin


def mutating(change: dict[str, Any], *, mutates: bool) -> Cluster:
    plugin = Plugin("gateway", "1")
    plugin.review(Proxy, mutates=mutates)(lambda _, verdict: verdict.mutate(EDGE | change))
    return Cluster(plugin)


def test_a_defined_kind_has_one_crd_and_is_no_parent() -> None:
    manifest = serving(defines=[Zone, Proxy, Zone]).manifest()
    assert [crd["metadata"]["name"] for crd in manifest["crds"]] == ["proxies.example.com", "zones.example.com"]
    assert [entry["kind"] for entry in manifest["parents"]] == ["Proxy"]


def test_the_test_cluster_knows_the_scope_of_a_defined_kind() -> None:
    zone = Ref("example.com/v1", "Zone", "west")
    assert Cluster(serving(defines=[Zone])).apply(zone.stub()) == zone


@pytest.mark.parametrize("defines", [[Foreign], ["v1/Secret"], Zone])
def test_only_a_list_of_kinds_with_crds_is_defined(defines: object) -> None:
    with pytest.raises(TypeError, match="@parent class"):
        serving(defines=defines)


def test_a_mutation_needs_access_unless_it_changes_nothing() -> None:
    assert mutating({"spec": {}}, mutates=True).review(EDGE).mutated == EDGE | {"spec": {}}
    assert mutating({}, mutates=False).review(EDGE).mutated is None
    assert mutating({"spec": {}}, mutates=False).review(EDGE, "delete").mutated is None
    with pytest.raises(Failure, match="without mutates"):
        mutating({"spec": {}}, mutates=False).review(EDGE)


def test_a_mutation_keeps_the_identity() -> None:
    with pytest.raises(Failure, match=r"changes metadata\.name"):
        mutating({"metadata": {"name": "other"}}, mutates=True).review(EDGE)


@pytest.mark.parametrize("read", READS_ELSEWHERE)
def test_a_read_in_another_namespace_needs_access(read: Callable[[], object]) -> None:
    closed, opened = (Cluster(serving(read, reads=["Secret"], cross_namespace=it)) for it in (False, True))
    for each in (closed, opened):
        each.apply(EDGE)
        each.settle()
    assert [each.condition(EDGE, "Ready").reason for each in (closed, opened)] == ["ReadDenied", "Ready"]
    assert opened.review(EDGE).violations == []
    with pytest.raises(Failure, match="cross_namespace"):
        closed.review(EDGE)


def test_a_reconciler_reads_its_parent_without_access_and_a_policy_does_not() -> None:
    world = Cluster(serving(lambda: cluster.get(Ref.of(EDGE))))
    world.apply(EDGE)
    world.settle()
    assert world.condition(EDGE, "Ready").reason == "Ready"
    with pytest.raises(Failure, match="no `read` access"):
        world.review(EDGE)
