"""Prints the schemas of the built-in kinds that kubectl's cluster serves, as the offline cluster reads them.

python3 scripts/kubernetes_schemas.py > host/plan/src/offline/schema/built_in.txt
"""

import json
import subprocess
from typing import Any

Schema = dict[str, Any]

META = "io.k8s.apimachinery.pkg."
# Types that have a JSON form of their own.
SPECIAL = {
    META + "api.resource.Quantity": "quantity",
    META + "util.intstr.IntOrString": "int-or-string",
    META + "apis.meta.v1.Time": "string",
    META + "apis.meta.v1.MicroTime": "string",
}
# The schema requires it, but the server fills it in.
DEFAULTED = {("rbac.v1.RoleRef", "apiGroup")}


def fetch(path: str) -> Any:
    return json.loads(subprocess.run(["kubectl", "get", "--raw", path], check=True, stdout=subprocess.PIPE).stdout)


def short(name: str) -> str:
    return ".".join(name.split(".")[-3:])


def type_of(schema: Schema, known: dict[str, Schema], used: list[str]) -> str:
    if "allOf" in schema:
        return type_of(schema["allOf"][0], known, used)
    if "$ref" in schema:
        name: str = schema["$ref"].rsplit("/", 1)[1]
        if name in SPECIAL or "properties" not in known[name]:
            return SPECIAL.get(name, "any")
        used.append(name)
        return short(name)
    if "items" in schema:
        return f"[{type_of(schema['items'], known, used)}]"
    if "additionalProperties" in schema:
        return f"{{{type_of(schema['additionalProperties'], known, used)}}}"
    if "enum" in schema:
        return f"({'|'.join(value for value in schema['enum'] if value)})"
    plain: str = schema["format"] if schema.get("format") in ("int32", "byte") else schema["type"]
    return plain


def main() -> None:
    known: dict[str, Schema] = {}
    for path in fetch("/openapi/v3")["paths"]:
        if path.startswith("api") and path.rsplit("/", 1)[-1][1:].isdigit():
            known |= fetch(f"/openapi/v3/{path}")["components"]["schemas"]
    kinds = {}
    for name, schema in known.items():
        if "ObjectMeta" in json.dumps(schema.get("properties", {}).get("metadata")):
            for kind in schema.get("x-kubernetes-group-version-kind", []):
                kinds[f"{kind['group']}/{kind['version']}/{kind['kind']}".lstrip("/")] = name
    types, waiting = {}, list(kinds.values())
    while waiting:
        name = waiting.pop()
        if short(name) in types:
            continue
        required = {field for field in known[name].get("required", []) if (short(name), field) not in DEFAULTED}
        types[short(name)] = " ".join(
            f"{field}{'!' if field in required else ''}:{type_of(schema, known, waiting)}"
            for field, schema in known[name]["properties"].items()
        )
    version = fetch("/version")
    print(f"# Kubernetes {version['major']}.{version['minor']}, written by scripts/kubernetes_schemas.py")
    for key, line in sorted({kind: short(name) for kind, name in kinds.items()}.items()) + sorted(types.items()):
        print(key, line)


if __name__ == "__main__":
    main()
