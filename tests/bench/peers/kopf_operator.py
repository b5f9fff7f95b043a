"""The Site controller as one would write it with kopf. It posts no events and watches no child."""

import asyncio
import datetime
import json
from typing import Any

import aiohttp
import kopf

SITES = ("apps.pintle.dev", "v1alpha1", "sites")
CONCURRENCY = 16

Json = dict[str, Any]


@kopf.on.login()
def login(**arguments: Any) -> kopf.ConnectionInfo | None:
    return kopf.login_with_kubeconfig(**arguments)


@kopf.on.startup()
async def start(settings: kopf.OperatorSettings, memo: kopf.Memo, **arguments: Any) -> None:
    settings.posting.enabled = False
    settings.persistence.progress_storage = kopf.AnnotationsProgressStorage()
    connection = kopf.login_with_kubeconfig(settings=settings, **arguments)
    connector = aiohttp.TCPConnector(ssl=connection.as_ssl_context())
    memo.session = aiohttp.ClientSession(connection.server, connector=connector, raise_for_status=True)
    memo.turns = asyncio.Semaphore(CONCURRENCY)


def children(name: str, uid: str, spec: kopf.Spec) -> list[tuple[str, str, Json]]:
    labels = {"apps.pintle.dev/site": name}
    owner = {"apiVersion": "apps.pintle.dev/v1alpha1", "kind": "Site", "name": name, "uid": uid}
    owners = [owner | {"controller": True, "blockOwnerDeletion": True}]
    container = {
        "name": "web",
        "image": spec["image"],
        "ports": [{"name": "http", "containerPort": 80}],
        "volumeMounts": [{"name": "page", "mountPath": "/usr/share/nginx/html", "readOnly": True}],
    }
    pod = {"containers": [container], "volumes": [{"name": "page", "configMap": {"name": name}}]}
    service = {"clusterIP": "None", "selector": labels, "ports": [{"name": "http", "port": 80}]}
    deployment = {
        "replicas": spec["replicas"],
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }

    def manifest(api_version: str, kind: str, **fields: Json) -> Json:
        metadata = {"name": name, "labels": labels, "ownerReferences": owners}
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}

    return [
        ("api/v1", "configmaps", manifest("v1", "ConfigMap", data={"index.html": spec["content"]})),
        ("api/v1", "services", manifest("v1", "Service", spec=service)),
        ("apis/apps/v1", "deployments", manifest("apps/v1", "Deployment", spec=deployment)),
    ]


def conditions(name: str, generation: int, stored: list[Json], is_ready: bool) -> list[Json]:
    waiting = f"Deployment/{name}: its controller has not seen the latest change yet"
    now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    since = {(it["type"], it["status"]): it["lastTransitionTime"] for it in stored}
    return [
        {
            "type": kind,
            "status": str(holds),
            "reason": "Reconciled" if is_ready else "Progressing",
            "message": "" if is_ready or kind == "Stalled" else waiting,
            "lastTransitionTime": since.get((kind, str(holds)), now),
            "observedGeneration": generation,
        }
        for kind, holds in [("Ready", is_ready), ("Reconciling", not is_ready), ("Stalled", False)]
    ]


@kopf.on.create(*SITES)
@kopf.on.update(*SITES)
async def reconcile(body: kopf.Body, patch: kopf.Patch, memo: kopf.Memo, **_: Any) -> None:
    name, generation = body.metadata.name, body.metadata["generation"]
    async with memo.turns:
        for group, plural, manifest in children(name, body.metadata.uid, body.spec):
            path = f"/{group}/namespaces/{body.metadata.namespace}/{plural}/{name}?fieldManager=site&force=true"
            headers = {"Content-Type": "application/apply-patch+yaml"}
            async with memo.session.patch(path, data=json.dumps(manifest), headers=headers) as response:
                deployment = await response.json()
    is_ready = (
        deployment["status"].get("observedGeneration", 0) >= deployment["metadata"]["generation"]
        and deployment["status"].get("availableReplicas", 0) >= body.spec["replicas"]
    )
    patch.status["observedGeneration"] = generation
    patch.status["conditions"] = conditions(name, generation, body.status.get("conditions", []), is_ready)
