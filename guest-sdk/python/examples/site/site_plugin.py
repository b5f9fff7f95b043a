"""Serves one page: a `Site` becomes a ConfigMap, a headless Service and a Deployment."""

from pintle_sdk import Column, Desired, Parent, Plugin, field, parent

plugin = Plugin("site", "0.1.0")


@parent(group="apps.pintle.dev", version="v1alpha1", columns=[Column("Replicas", ".spec.replicas")])
class Site:
    """One page of content and the web servers that serve it."""

    image: str = field(
        default="nginx:stable-alpine", min_len=1, doc="A web server that serves `/usr/share/nginx/html` on port 80."
    )
    replicas: int = field(default=1, min=0, max=2**31 - 1, doc="How many servers to run.")
    content: str = field(default="", doc="The text of `index.html`.")


@plugin.reconcile(Site, writes=["ConfigMap", "Service", "apps/Deployment"])
def reconcile(site: Parent[Site], out: Desired) -> None:
    labels = {"apps.pintle.dev/site": site.name}
    metadata = {"name": site.name, "labels": labels}
    data = {"index.html": site.spec.content}
    page = out.add({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})

    service = {"clusterIP": "None", "selector": labels, "ports": [{"name": "http", "port": 80}]}
    out.add({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service})

    web = {
        "name": "web",
        "image": site.spec.image,
        "ports": [{"name": "http", "containerPort": 80}],
        "volumeMounts": [{"name": "page", "mountPath": "/usr/share/nginx/html", "readOnly": True}],
    }
    pod = {"containers": [web], "volumes": [{"name": "page", "configMap": {"name": site.name}}]}
    deployment = {
        "replicas": site.spec.replicas,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    out.add({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployment}, after=[page])
