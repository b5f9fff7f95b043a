from pintle_sdk import Ref
from pintle_sdk.testing import Cluster

from plugin import plugin

HELLO = {
    "apiVersion": "PLUGIN_NAME.example.com/v1",
    "kind": "App",
    "metadata": {"name": "hello"},
    "spec": {"image": "nginx:stable-alpine"},
}


def test_an_app_is_ready_once_its_deployment_is() -> None:
    cluster = Cluster(plugin)
    app = cluster.apply(HELLO)
    cluster.settle()
    assert cluster.children(app) == ["Deployment/hello", "Secret/hello"]
    assert not cluster.object(app).is_true("Ready")

    cluster.make_ready(Ref("apps/v1", "Deployment", "hello"))
    cluster.settle()
    assert cluster.object(app).is_true("Ready")
