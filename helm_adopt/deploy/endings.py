"""How a guarded deploy has ended, judged from Helm's exit code and the release's records."""

from __future__ import annotations

import socket
from enum import Enum, auto

from helm_adopt.deploy.state import DeployState
from helm_adopt.helm.records.record import History, Record

_SIGNALLED = 128  # plus the signal's number, as in a shell
_SECONDS_TO_FIRST_RECORD = 180  # within which a Helm that we started has written its revision


class Ending(Enum):
    DEPLOYED = auto()
    FOLLOWED = auto()  # Helm succeeded, and another deploy has come after it already
    FAILED = auto()  # Helm's revision is the latest, and it failed
    KILLED = auto()  # Helm's revision is the latest, and was left pending
    NO_REVISION = auto()  # Helm failed before it wrote one
    RIVAL = auto()  # an operation from elsewhere is under way
    NOT_STARTED = auto()  # the run was cut off before Helm wrote anything
    OVERTAKEN = auto()  # the run was cut off, and others have moved the release on since


def ending_of(history: History, state: DeployState, helm_code: int | None) -> Ending:
    """Says how the deploy ended. `helm_code` is None when nobody saw Helm end."""
    record = our_revision(history, state)
    if helm_code is None and not (record and was_started_by(record, state)):
        return Ending.NOT_STARTED if history.write_ids <= state.write_ids else Ending.OVERTAKEN
    if record and record.status == "deployed":
        return Ending.DEPLOYED
    if helm_code == 0:
        return Ending.FOLLOWED
    # A Helm that ended by itself left nothing pending: it may have lost the revision to a deploy from elsewhere.
    # Only a rollback whose hook fails does leave its revision pending.
    is_abandoned = (
        helm_code is None or helm_code > _SIGNALLED or (state.is_rollback and record and record.is_unfinished_rollback)
    )
    if record and record.status.startswith("pending-") and is_abandoned:
        return Ending.KILLED
    if history.is_busy and not (record and record.status == "uninstalling"):
        return Ending.RIVAL
    return Ending.FAILED if record else Ending.NO_REVISION


def our_revision(history: History, state: DeployState) -> Record | None:
    """Returns the revision that this deploy wrote, while it is the latest."""
    latest = history.latest
    return latest if latest and latest.revision == state.revision and latest.write_id not in state.write_ids else None


def was_started_by(record: Record, state: DeployState) -> bool:
    """Whether a revision that is found later is this deploy's, and not that of a Helm elsewhere."""
    if record.began is None or state.host != socket.gethostname():
        return False
    return -1 <= record.began.timestamp() - state.started <= _SECONDS_TO_FIRST_RECORD
