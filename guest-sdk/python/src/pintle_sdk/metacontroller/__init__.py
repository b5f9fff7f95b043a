"""Runs unchanged Metacontroller hooks as a plugin. `pintle import metacontroller` writes the folder that this reads."""

import json
from pathlib import Path

from .._plugin import Plugin
from ._controller import adapt
from ._server import Server

__all__ = ["load"]


def load(folder: Path) -> Plugin:
    """The plugin that `metacontroller.json` and `hooks/` in this folder describe."""
    settings = json.loads((folder / "metacontroller.json").read_text(encoding="utf-8-sig"))
    files = {hook["file"] for controller in settings["controllers"] for hook in controller["hooks"].values()}
    servers = {file: Server(folder / "hooks" / file) for file in sorted(files)}
    return adapt(settings, lambda hook, body: servers[hook["file"]].post(hook["path"], body))
