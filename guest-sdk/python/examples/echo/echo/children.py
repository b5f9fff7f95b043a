"""Lists the children of a script."""

import json

from pintle_sdk import Desired, Object, Parent, cluster, entropy

from .pointer import MISSING, find, put
from .script import ChildScript, Config, Script


def list_children(parent: Parent[object, Config], script: Script, out: Desired) -> None:
    for body in script.objects:
        out.add(labelled(body, parent.config))
    for child in script.children:
        if child.not_before and child.not_before > parent.now:
            out.wake_at(child.not_before)
        elif child.for_each:
            for source in child.for_each.run():
                text = (
                    json.dumps(child.object).replace("$(name)", source.name).replace("$(namespace)", source.namespace)
                )
                _add(child, json.loads(text), source, parent.config, out)
        else:
            _add(child, child.object, parent, parent.config, out)


def _add(script: ChildScript, body: object, source: Object, config: Config, out: Desired) -> None:
    write = script.write or "apply"
    for transfer in script.copy:
        origin = cluster.get(transfer.from_) if transfer.from_ else source
        value = find(origin.json, transfer.path) if origin else MISSING
        if value is MISSING:
            write = "keep"
        else:
            body = put(body, transfer.to, value)
    if script.random is not None:
        body = put(body, script.random, entropy.token_bytes(16).hex())
    if script.raw is not None:
        child = out.add_raw(script.raw)
    else:
        child = out.add(labelled(body, config) if write in ("apply", "replace", "ensure") else body)
    child.set(
        write=write,
        after=script.after,
        best_effort=script.best_effort,
        adopt=script.adopt,
        removal=script.removal or "by-kind",
        orphan_dependents=script.orphan_dependents or "never",
        yields=script.yields,
        readiness=script.readiness,
        extra=script.extra,
    )
    for generated in script.generate:
        child.generate(generated.key, generated.length, generated.revision)


def labelled(body: object, config: Config) -> object:
    for key, value in config.labels.items():
        body = put(body, "/metadata/labels/" + key.replace("~", "~0").replace("/", "~1"), value)
    return body
