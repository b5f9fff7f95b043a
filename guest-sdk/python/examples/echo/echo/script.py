"""The fields that spell out an answer."""

from datetime import datetime
from typing import Any, Literal

from pintle_sdk import Orphaning, Pruning, Readiness, Ref, Removal, Resource, WriteMode, cluster, field, schema

Part = Literal["child", "status"]


@schema
class Config:
    labels: dict[str, str] = field(default_factory=dict, doc="For every child that is applied, replaced or ensured.")


@schema
class Target:
    api_version: str = "v1"
    kind: str
    namespace: str | None = None
    name: str

    @property
    def ref(self) -> Ref:
        return Ref(self.api_version, self.kind, self.name, self.namespace)


@schema
class Get(Target):
    path: str | None = None


@schema
class Select:
    api_version: str = "v1"
    kind: str
    namespace: str | None = None
    label_selector: str = ""
    extra: Any = None

    def run(self) -> list[Resource]:
        everywhere = self.namespace == "*"
        return cluster.select(
            f"{self.api_version}/{self.kind}",
            self.label_selector,
            namespace=None if everywhere else self.namespace,
            all_namespaces=everywhere,
            extra=self.extra,
        )


@schema
class Generate:
    key: str
    length: int = field(default=32, min=0, max=2**32 - 1)
    revision: str = ""


@schema
class Transfer:
    from_: Target | None = None
    path: str
    to: str


@schema
class ChildScript:
    object: Any = field(default_factory=dict)
    raw: str | None = None
    write: WriteMode | None = None
    after: list[Target] = field(default_factory=list)
    best_effort: bool = False
    adopt: bool = False
    removal: Removal | None = None
    orphan_dependents: Orphaning | None = None
    yields: list[str] = field(default_factory=list)
    readiness: Readiness | None = None
    generate: list[Generate] = field(default_factory=list)
    extra: Any = None
    for_each: Select | None = None
    copy: list[Transfer] = field(default_factory=list)
    random: str | None = None
    not_before: datetime | None = None


@schema
class ConditionScript:
    type: str
    status: bool | None = None
    reason: str = "Scripted"
    message: str = ""


@schema
class EventScript:
    warning: bool = False
    reason: str
    message: str = ""


@schema
class LogLine:
    level: Literal["debug", "info", "warn", "error"] = "info"
    message: str


@schema
class Batch:
    count: int = field(min=0)
    size: int = field(default=100, min=0)


@schema
class FailureScript:
    transient: bool = False
    reason: str = "Scripted"
    message: str = "the spec asks for a failure"
    size: int = field(default=0, min=0)


@schema
class Misbehaviour:
    loop: bool = False
    trap: bool = False
    panic: str | None = None
    exhaust_memory: bool = False
    bad_json: Part | None = None
    flood_log: Batch | None = None
    huge_output: int | None = field(default=None, min=0)
    many_children: Batch | None = None
    fail: FailureScript | None = None
    never_settle: Part | None = None
    namespace: str | None = None


@schema
class Script:
    objects: list[Any] = field(default_factory=list)
    children: list[ChildScript] = field(default_factory=list)
    pruning: Pruning | None = None
    status: Any = None
    conditions: list[ConditionScript] = field(default_factory=list)
    events: list[EventScript] = field(default_factory=list)
    wake_at: datetime | None = None
    wake_after: str | None = None
    extra: Any = None
    logs: list[LogLine] = field(default_factory=list)
    gets: list[Get] = field(default_factory=list)
    selects: list[Select] = field(default_factory=list)
    report: list[Literal["children", "config", "calls"]] = field(default_factory=list)
    misbehave: Misbehaviour | None = None
    data: Any = None


@schema
class Finale(Script):
    until: list[Target] = field(default_factory=list)
    hold: bool = False
    keep_rest: bool = True
