"""`history`: lists past runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from helm_adopt.engine.journal import undone_runs
from helm_adopt.engine.runs import Run
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.plan import Entry, Outcome, Plan
from helm_adopt.model.refs import Ref
from helm_adopt.model.steps import Create, Delete, Stage, Step
from helm_adopt.session import Session

_OUTCOMES: dict[type, Outcome] = {Create: Outcome.CREATE, Delete: Outcome.DELETE}


@dataclass(frozen=True)
class PastRun:
    run: Run
    status: str
    is_here: bool  # made on the cluster that this command talks to


def list_runs(session: Session) -> tuple[list[PastRun], list[AdoptError]]:
    session.journal.reads_cluster = True
    runs, problems = session.journal.read_all()
    undone, here = undone_runs(runs), session.cluster.identity
    runs = [run for run in runs if is_asked_for(session, run)]
    return [PastRun(run, _status_of(run, undone), run.cluster.is_same(here) is not False) for run in runs], problems


def _status_of(run: Run, undone: set[str]) -> str:
    return "undone" if run.id in undone and run.status.value != "reverted" else run.status.value


def is_asked_for(session: Session, run: Run) -> bool:
    """Says whether a run is in the namespace that -n names. Without that flag every run is."""
    return not session.settings.has_namespace_flag or run.is_in(session.namespace)


def read_run(session: Session, run_id: str) -> tuple[PastRun, Plan]:
    """Returns one run, and what it wrote as a plan."""
    run = find_run(session, run_id)
    stages = tuple(_each_step_once(run.stages()))
    last_steps = {step.ref: type(step) for stage in stages for step in stage}
    entries = tuple(Entry(ref, _OUTCOMES.get(kind, Outcome.UPDATE)) for ref, kind in last_steps.items())
    saved = listed([str(ref) for ref in run.saved()], 20)
    notes = (f"Saved whole: {saved}.",) if saved else ()
    plan = Plan(run.action, run.release, entries, stages=stages, notes=notes)
    status = _status_of(run, undone_runs(session.journal.read_all()[0]))
    return PastRun(run, status, run.cluster.is_same(session.cluster.identity) is not False), plan


def _each_step_once(stages: Sequence[Stage]) -> Iterator[Stage]:
    """Drops repeated steps. The rerun of a killed run stores again those that were not yet written."""
    seen: dict[Ref, list[Step]] = defaultdict(list)
    for stage in stages:
        yield tuple(step for step in stage if step not in seen[step.ref])
        for step in stage:
            seen[step.ref].append(step)


def find_run(session: Session, run_id: str) -> Run:
    session.journal.reads_cluster = True
    fitting = session.journal.find(run_id)
    if len(fitting) == 1:
        return Run.read(fitting[0])
    found = f"it fits {listed([log.id for log in fitting], 3)}" if fitting else "none was found"
    raise AdoptError(f'"{run_id}" does not name one run: {found}', see_history(session))


def see_history(session: Session) -> str:
    places = f"{session.journal.folder} and in namespace {session.namespace}"
    return f"`{session.commands.adopt('history')}` lists the runs in {places}. For another namespace, add -n."
