"""A plugin for testing hosts: its parent spells out the answer, good or bad. `plugins/echo` specifies it."""

import json

from pintle_sdk import Departure, Desired, InvalidSpec, Object, Parent, Plugin, Teardown, decode, parent

from .answer import answer, finale
from .script import Config, Finale, Script
from .trial import TRIAL, judge

SPEC_ANNOTATION = "test.pintle.dev/spec"
ACCOUNT = "v1/ServiceAccount"

plugin = Plugin("echo", "0.1.0", config=Config)


@parent(group="test.pintle.dev", version="v1", plural="echoes", status=dict)
class Echo(Script):
    """Spells out what the plugin answers."""


@parent(group="test.pintle.dev", version="v1", plural="clusterechoes", status=dict, cluster=True)
class ClusterEcho(Script):
    """An Echo that is cluster-scoped."""


@parent(group="test.pintle.dev", version="v1", plural="finalechoes", status=dict)
class FinalEcho(Script):
    """An Echo that the plugin finalizes."""

    finalize: Finale | None = None


def reconcile(echo: Parent[Script, Config], out: Desired) -> None:
    answer(echo, echo.spec, out)


plugin.reconcile(Echo, reads=["*"], adopts=["*"], patches=["*"], cross_namespace=True)(reconcile)
plugin.reconcile(ClusterEcho)(reconcile)
plugin.reconcile(FinalEcho)(reconcile)
plugin.review(TRIAL, mutates=True, reads=[TRIAL], operations=["create", "update", "delete"], subresources=["status"])(
    judge
)


@plugin.finalize(FinalEcho)
def finalize(echo: Parent[FinalEcho, Config], why: Departure, out: Desired) -> Teardown:
    return finale(echo, echo.spec.finalize, why, out)


@plugin.reconcile(ACCOUNT, decorator=True, labels="test.pintle.dev/echo", annotations=SPEC_ANNOTATION)
def reconcile_account(account: Parent[object, Config], out: Desired) -> None:
    answer(account, annotated_spec(account), out)


@plugin.finalize(ACCOUNT)
def finalize_account(account: Parent[object, Config], why: Departure, out: Desired) -> Teardown:
    return finale(account, annotated_spec(account).finalize, why, out)


def annotated_spec(account: Object) -> FinalEcho:
    try:
        spec = json.loads(account.annotations.get(SPEC_ANNOTATION, "{}"))
    except ValueError as error:
        raise InvalidSpec(SPEC_ANNOTATION, str(error)) from None
    return decode(FinalEcho, spec, SPEC_ANNOTATION)
