"""The hooks of controllers.yaml, as a server that starts when the file runs."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer


def child(kind, name, api_version="v1", **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def sync(request):
    name, spec = request["parent"]["metadata"]["name"], request["parent"]["spec"]
    pods = request["children"]["Pod.v1"]
    if request["finalizing"]:
        return {"status": {"pods": len(pods)}, "finalized": not pods}
    if "crash" in spec:
        raise ValueError(spec["crash"])
    account = child("ServiceAccount", name)
    account["metadata"]["labels"] = {"word": spec["word"]}
    children = [
        account,
        child("Secret", name, stringData={"word": spec["word"]}),
        child("ConfigMap", name, data={"word": spec["word"]}, binaryData=None),
    ]
    for member in (f"{name}-0", f"{name}-1"):
        children.append(child("Pod", member, spec={"containers": [{"name": "app", "image": spec["podImage"]}]}))
        labels = {"app": member}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": spec["image"]}]}}
        children.append(
            child("Deployment", member, "apps/v1", spec={"selector": {"matchLabels": labels}, "template": template})
        )
    motto = request["related"]["ConfigMap.v1"].get("motto", {}).get("data", {}).get("value")
    return {"status": {"pods": len(pods), "motto": motto, "notInTheSchema": 1}, "children": children}


def customize(_):
    return {"relatedResources": [{"apiVersion": "v1", "resource": "configmaps", "names": ["motto"]}]}


def badge(request):
    metadata = request["object"]["metadata"]
    if request["finalizing"]:
        return {"labels": {"badged": None}, "finalized": True}
    attachment = child("ConfigMap", metadata["name"], data={"value": metadata["annotations"]["badge"]})
    return {"labels": {"badged": "yes"}, "attachments": [attachment]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        response = {"/sync": sync, "/customize": customize, "/badge": badge}[self.path](request)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(response).encode())


HTTPServer(("127.0.0.1", 80), Handler).serve_forever()
