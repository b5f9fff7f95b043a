"""The adapter, with a function in place of the hook's server."""

import json
from datetime import timedelta

import pytest
from pintle_sdk import Ref
from pintle_sdk.metacontroller._controller import adapt
from pintle_sdk.metacontroller._server import Server
from pintle_sdk.testing import Cluster

SELECTOR = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["a", "b"]}]}
CREW = {"apiVersion": "example.com/v1", "kind": "Crew", "metadata": {"name": "crew"}, "spec": {"selector": SELECTOR}}
NOTE = Ref("v1", "ConfigMap", "note")


def thing(kind, name, namespace=None, **labels):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace, "labels": labels}}


def serving(respond, *objects, method="InPlace", version="v1", rules=()):
    kind = {"apiVersion": CREW["apiVersion"], "kind": "Crew"}
    controller = {
        "object": {"metadata": {"name": "crew"}},
        "decorator": False,
        "generateSelector": False,
        "resyncSeconds": 0,
        "parents": [kind],
        "children": [{"apiVersion": "v1", "kind": "ConfigMap", "namespaced": True, "method": method, "checks": []}],
        "hooks": {name: {"path": name, "version": version} for name in ("sync", "customize")},
    }
    access = {"objects": [{"group": "*", "kind": "*", "verbs": ["*"]}], "crossNamespace": True}
    settings = {
        "manifest": {"name": "crew", "version": "1", "parents": [kind | {"finalize": False}], "access": access},
        "controllers": [controller],
        "kinds": {
            "v1/secrets": {"kind": "Secret", "namespaced": True},
            "v1/nodes": {"kind": "Node", "namespaced": False},
        },
    }

    def post(hook, body):
        response = respond(json.loads(body)) if hook["path"] == "sync" else {"relatedResources": rules}
        return response if isinstance(response, tuple) else (200, json.dumps(response))

    cluster = Cluster(adapt(settings, post))
    for each in (CREW, *objects):
        cluster.apply(each)
    cluster.settle()
    return cluster


@pytest.mark.parametrize(
    ("version", "keys"),
    [
        ("v1", {"ConfigMap.v1": ["note"], "Secret.v1": ["near"], "Node.v1": []}),
        ("v2", {"ConfigMap.v1": ["default/note"], "Secret.v1": ["shared/far"], "Node.v1": ["one"]}),
    ],
)
def test_the_version_of_a_hook_decides_its_keys_and_its_reach(version, keys):
    def respond(request):
        seen = {kind: list(objects) for kind, objects in (request["children"] | request["related"]).items()}
        return {"status": {"seen": seen}, "children": [thing("ConfigMap", "note", app="a")]}

    spaces = {"namespaceSelector": {"matchLabels": {"open": "yes"}}} if version == "v2" else {}
    rules = [{"apiVersion": "v1", "resource": "secrets", **spaces}, {"apiVersion": "v1", "resource": "nodes"}]
    secrets = thing("Secret", "near"), thing("Secret", "far", "shared")
    others = thing("Node", "one"), thing("Namespace", "shared", open="yes")
    assert serving(respond, *secrets, *others, version=version, rules=rules).object(CREW)["status"]["seen"] == keys


@pytest.mark.parametrize("method", ["OnDelete", "Recreate", "InPlace", "RollingRecreate", "RollingInPlace"])
def test_a_hook_that_returns_what_it_observes_settles(method):
    def respond(request):
        note = request["children"]["ConfigMap.v1"].get("note") or thing("ConfigMap", "note", app="a")
        return {"status": request["parent"].get("status"), "children": [note]}

    cluster = serving(respond, method=method)
    assert cluster.object(NOTE).uid == "uid-2"
    cluster.make_failed(NOTE)
    cluster.settle()
    assert cluster.condition(CREW, "Ready").reason == "ChildFailed"


def test_an_orphan_is_adopted_only_if_it_is_selected_and_goes_if_it_is_not_returned():
    cluster = serving(lambda _: {}, thing("ConfigMap", "note", app="b"), thing("ConfigMap", "other", app="c"))
    assert cluster.get(NOTE) is None
    assert cluster.get(Ref("v1", "ConfigMap", "other"))


def test_conditions_and_resyncs_are_carried_over():
    condition = {"type": "Complete", "status": "False", "reason": "not yet!", "message": "soon"}
    cluster = serving(lambda _: {"status": {"conditions": [condition]}, "resyncAfterSeconds": 1.5})
    assert (cluster.condition(CREW, "Complete").status, cluster.condition(CREW, "Complete").reason) == (False, "notyet")
    assert cluster.next_wake == cluster.now + timedelta(seconds=1.5)


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((500, "no luck"), "answered 500: no luck"),
        ((200, "<html>"), "is no JSON object"),
        ({"children": {}}, "`children` has the wrong type"),
        ({"children": [None]}, "lacks apiVersion"),
        ({"children": [thing("Pod", "a", app="a")]}, "no such child"),
        ({"children": [thing("ConfigMap", "a", app="c")]}, "do not match"),
    ],
)
def test_a_bad_response_is_named_and_changes_no_child(response, message):
    cluster = serving(lambda _: response, thing("ConfigMap", "note", app="a"))
    assert message in cluster.condition(CREW, "Ready").message
    assert cluster.get(NOTE)


SERVER = """
import http.server, socketserver

class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(201)
        self.end_headers()
        self.wfile.write(self.path.encode() + body)

if __name__ == "__main__":
    with {}(("127.0.0.1", 0), Handler) as server:
        server.serve_forever()
"""


@pytest.mark.parametrize("cls", ["http.server.HTTPServer", "http.server.ThreadingHTTPServer", "socketserver.TCPServer"])
def test_any_server_of_the_standard_library_gets_its_requests(cls, tmp_path):
    (tmp_path / "hook.py").write_text(SERVER.format(cls), encoding="utf-8-sig", newline="\r\n")
    assert Server(tmp_path / "hook.py").post("/sync", "é") == (201, "/syncé")


def test_a_file_that_starts_no_server_is_refused(tmp_path):
    (tmp_path / "hook.py").write_text("def sync(): pass")
    with pytest.raises(TypeError, match="starts no server"):
        Server(tmp_path / "hook.py")
