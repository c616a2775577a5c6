"""Finds a move of volumes that was cut off, after which neither the old claims nor the new ones can be relied on."""

from __future__ import annotations

from helm_adopt.engine.journal import CUT_OFF
from helm_adopt.engine.runs import Run
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, blocker
from helm_adopt.model.keys import MOVING, STOPPED
from helm_adopt.model.refs import Release
from helm_adopt.model.steps import MoveVolume
from helm_adopt.model.workloads import holder_of
from helm_adopt.session import Session


def unfinished_moves(session: Session, release: Release) -> list[Finding]:
    """The journal names the volumes, and their state decides, since another machine may have finished the move."""
    runs = (each for each in session.journal.read_all()[0] if each.release == release and each.status in CUT_OFF)
    return [finding for run in runs if not run.undoes for finding in _of_run(session, run, release)][:1]


def _of_run(session: Session, run: Run, release: Release) -> list[Finding]:
    moves = run.steps(MoveVolume)
    found = session.cluster.get_many(run.objects if moves else ()).found
    is_stopped = any(STOPPED in each.annotations for each in found.values())
    halfway = {
        str(each.ref)
        for each in moves
        if (volume := found.get(each.ref))
        if MOVING in volume.annotations or (is_stopped and holder_of(volume) == each.source.ref)
    }
    if not halfway:
        return []
    return [
        blocker(
            Code.UNFINISHED_MOVE,
            f"run {run.id} was cut off while it moved {listed(sorted(halfway))}",
            f"to finish the move, run that {run.action} again, with --move-volumes and all its other flags",
            f"to take it back: {session.commands.confirmed('undo', run.id, namespace=release.namespace)}",
        )
    ]
