"""`history`: lists past runs."""

from __future__ import annotations

from dataclasses import dataclass

from helm_adopt.engine.journal import undone_runs
from helm_adopt.engine.runs import Run
from helm_adopt.model.errors import AdoptError
from helm_adopt.session import Session


@dataclass(frozen=True)
class PastRun:
    run: Run
    status: str
    is_here: bool  # made on the cluster that this command talks to


def list_runs(session: Session) -> tuple[list[PastRun], list[AdoptError]]:
    runs, problems = session.journal.read_all()
    undone, here = undone_runs(runs), session.cluster.identity
    runs = [run for run in runs if is_asked_for(session, run)]
    return [PastRun(run, _status_of(run, undone), run.cluster.is_same(here) is not False) for run in runs], problems


def _status_of(run: Run, undone: set[str]) -> str:
    return "undone" if run.id in undone and run.status.value != "reverted" else run.status.value


def is_asked_for(session: Session, run: Run) -> bool:
    """Says whether a run is in the namespace that -n names. Without that flag every run is."""
    return not session.settings.has_namespace_flag or run.is_in(session.namespace)
