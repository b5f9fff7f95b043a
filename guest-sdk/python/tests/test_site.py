from pintle_sdk import Ref
from pintle_sdk.testing import Cluster

from site_plugin import plugin

HELLO = {"apiVersion": "apps.pintle.dev/v1alpha1", "kind": "Site", "metadata": {"name": "hello"}}


def hello():
    cluster = Cluster(plugin)
    site = cluster.apply(HELLO)
    cluster.settle()
    return cluster, site


def test_a_site_is_ready_once_its_deployment_is():
    cluster, site = hello()
    assert cluster.children(site) == ["ConfigMap/hello", "Deployment/hello", "Service/hello"]
    assert cluster.condition(site, "Ready").status is False

    cluster.make_ready(Ref("apps/v1", "Deployment", "hello"))
    cluster.settle()
    assert cluster.condition(site, "Ready").status is True


def test_new_content_changes_the_config_map_and_no_other_child():
    cluster, site = hello()
    cluster.take_writes()
    cluster.edit(site, {"spec": {"content": "Closed today"}})
    cluster.settle()
    assert cluster.take_writes() == ["apply ConfigMap/hello", "status Site/hello"]
    assert cluster.object(Ref("v1", "ConfigMap", "hello"))["data"] == {"index.html": "Closed today"}
