"""Write Pintle plugins in Python.

A plugin maps a parent to the children that it should have. The host does the rest: it watches, applies, orders, prunes
and reports. `pintle_sdk.testing` runs a plugin natively.
"""

from . import cluster, entropy, log
from ._access import Only
from ._crd import Column, parent
from ._data import decode, encode, field, schema
from ._desired import Child, ChildOptions, Desired, GeneratedKey, Orphaning, Pruning, Readiness, Removal, WriteMode
from ._digest import digest, digest_data
from ._errors import Failure, InvalidSpec, MalformedRead, ReadDenied, ReadError, UnknownKind
from ._objects import Condition, Event, Json, Object, Ref, Target
from ._observed import ChildState, ObservedChild, Parent
from ._plugin import Departure, Plugin, Teardown
from ._resource import Resource
from ._review import Operation, Origin, Review, Verdict
from ._time import parse_duration

__all__ = [
    "Child",
    "ChildOptions",
    "ChildState",
    "Column",
    "Condition",
    "Departure",
    "Desired",
    "Event",
    "Failure",
    "GeneratedKey",
    "InvalidSpec",
    "Json",
    "MalformedRead",
    "Object",
    "ObservedChild",
    "Only",
    "Operation",
    "Origin",
    "Orphaning",
    "Parent",
    "Plugin",
    "Pruning",
    "ReadDenied",
    "ReadError",
    "Readiness",
    "Ref",
    "Removal",
    "Resource",
    "Review",
    "Target",
    "Teardown",
    "UnknownKind",
    "Verdict",
    "WriteMode",
    "cluster",
    "decode",
    "digest",
    "digest_data",
    "encode",
    "entropy",
    "field",
    "log",
    "parent",
    "parse_duration",
    "schema",
]
