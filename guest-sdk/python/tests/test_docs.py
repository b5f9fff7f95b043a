import re
import runpy
from datetime import timedelta
from pathlib import Path

import pytest
from pintle_sdk import Ref
from pintle_sdk.testing import Cluster


@pytest.fixture
def example(tmp_path):
    page = (Path(__file__).parents[3] / "docs/python-sdk.md").read_text()
    (tmp_path / "example.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))
    return runpy.run_path(str(tmp_path / "example.py"))


def test_the_example_in_the_reference_passes_its_own_test(example):
    example["test_a_greeting_becomes_a_config_map"]()


def test_the_older_of_two_routes_wins_until_it_is_deleted(example):
    def route(name):
        cluster.advance(timedelta(seconds=1))
        body = {"metadata": {"name": name, "labels": {"proxy": "edge"}}, "spec": {"host": "a", "service": name}}
        return cluster.apply({"apiVersion": "example.com/v1", "kind": "Route"} | body)

    def outcome():
        cluster.settle()
        return cluster.object(Ref("v1", "ConfigMap", "edge"))["data"], cluster.object(young)["status"]

    cluster = Cluster(example["plugin"])
    cluster.apply(Ref("example.com/v1", "Proxy", "edge").stub())
    old, young = route("z"), route("a")
    assert outcome() == ({"a": "z"}, {"accepted": False, "conflictsWith": "z"})
    cluster.delete(old)
    assert outcome() == ({"a": "a"}, {"accepted": True})
