"""Digests that stay the same from one build to the next."""

import json
from collections.abc import Iterable
from hashlib import sha256

from ._data import encode
from ._objects import Object


def digest(value: object) -> str:
    """Sixteen hexadecimal digits that change when the value's JSON does. The order of keys does not count.

    Whoever sees a digest can test guesses against it. For a Secret, use `digest_data`.
    """
    text = json.dumps(encode(value), sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return sha256(text.encode()).hexdigest()[:16]


def digest_data(objects: Iterable[Object | None]) -> str:
    """A digest of the data in ConfigMaps and Secrets, in any order. A missing or empty one does not count.

    A Secret's data is salted with its UID, so that the digest alone lets nobody test guesses.
    """
    parts = set()
    for source in filter(None, objects):
        data = [source.get(field) or None for field in ("data", "binaryData")]
        if any(data):
            parts.add(digest([source["kind"], source.name, source.uid if source["kind"] == "Secret" else "", data]))
    return digest(sorted(parts))
