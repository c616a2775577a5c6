"""How a guarded deploy has ended, by Helm's exit code and the records."""

import socket
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest

from helm_adopt.deploy.endings import Ending, ending_of
from helm_adopt.deploy.state import DeployState
from helm_adopt.helm.records.record import History, Record, record_name
from helm_adopt.helm.records.steps import record_body
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref, Release
from helm_adopt.model.times import format_time
from tests.support.objects import deployment

RELEASE = Release("app", "prod")
NOW = datetime(2026, 1, 1, tzinfo=timezone.utc)


def record(revision, status, began=NOW):
    info = {"status": status, "last_deployed": format_time(began)}
    content = {"name": "app", "version": revision, "info": info, "chart": {"metadata": {}}}
    ref = Ref("", "Secret", "prod", record_name(RELEASE, revision))
    return Record(LiveObject(ref, record_body(ref, content)))


BEFORE = record(1, "deployed")
STATE = DeployState(
    RELEASE, "", 2, True, (), {}, (), (), frozenset({BEFORE.write_id}), socket.gethostname(), NOW.timestamp()
)


@pytest.mark.parametrize(
    ("later", "helm_code", "ending"),
    [
        (["deployed"], 0, Ending.DEPLOYED),
        (["deployed"], None, Ending.DEPLOYED),
        (["superseded", "deployed"], 0, Ending.FOLLOWED),
        (["failed"], 1, Ending.FAILED),
        (["failed"], None, Ending.FAILED),
        (["uninstalling"], None, Ending.FAILED),
        (["pending-upgrade"], 137, Ending.KILLED),
        (["pending-upgrade"], None, Ending.KILLED),
        (["pending-upgrade"], 1, Ending.RIVAL),
        (["failed", "pending-rollback"], 1, Ending.RIVAL),
        ([], 1, Ending.NO_REVISION),
        ([], None, Ending.NOT_STARTED),
        (["failed", "deployed"], None, Ending.OVERTAKEN),
    ],
)
def test_endings(later, helm_code, ending):
    history = History.of(RELEASE, [BEFORE, *(record(number, status) for number, status in enumerate(later, 2))])
    assert ending_of(history, STATE, helm_code) is ending


@pytest.mark.parametrize(
    ("state", "began"), [(replace(STATE, host="elsewhere"), NOW), (STATE, NOW + timedelta(hours=1))]
)
def test_a_revision_that_another_helm_began_is_not_picked_up(state, began):
    history = History.of(RELEASE, [BEFORE, record(2, "pending-upgrade", began)])
    assert ending_of(history, state, None) is Ending.OVERTAKEN


def test_the_retry_of_a_failed_install_claims_no_adoption(site):
    site.helm("install", "app", site.chart(deployment("web")), "--wait", "--timeout=1s", expect=1)

    assert "adopted" not in site.adopt("upgrade", "--install", "app", site.chart(deployment("web"))).stderr
