"""An `App` becomes a Secret with a generated key, and a Deployment that uses it."""

from pintle_sdk import Desired, Parent, Plugin, field, parent

plugin = Plugin("PLUGIN_NAME", "0.1.0")


@parent(group="PLUGIN_NAME.example.com", version="v1")
class App:
    """A server and its API key."""

    image: str = field(doc="The server's image.")
    replicas: int = field(default=1, min=0, doc="How many servers to run.")


@plugin.reconcile(App, writes=["Secret", "apps/Deployment"])
def reconcile(app: Parent[App], out: Desired) -> None:
    metadata = {"name": app.name}
    labels = {"app": app.name}
    server = {"name": "server", "image": app.spec.image, "envFrom": [{"secretRef": metadata}]}
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": metadata,
        "spec": {
            "replicas": app.spec.replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [server]}},
        },
    }
    key = out.add({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}).generate("API_KEY", 32)
    out.add(deployment, after=[key])
