"""The folder of past runs."""

from __future__ import annotations

import fcntl
import os
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from helm_adopt.engine.runs import Run, RunWriter, Status, writing
from helm_adopt.kube.cluster import ClusterIdentity
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.plan import Plan

_SUFFIX = ".jsonl"
_CUT_OFF = {Status.UNFINISHED, Status.FAILED, Status.INTERRUPTED}


def state_folder(environ: Mapping[str, str]) -> Path:
    """Returns the journal's folder. Without a home folder that can hold it, that is a private temporary one."""
    if chosen := environ.get("HELM_ADOPT_STATE_DIR"):
        return Path(os.path.expanduser(chosen))  # noqa: PTH111 - pathlib raises where there is no home folder
    if state_home := environ.get("XDG_STATE_HOME"):
        return Path(state_home, "helm-adopt")
    home = os.path.expanduser("~")  # noqa: PTH111
    folder = Path(home, ".local/state/helm-adopt")
    if folder.is_absolute() and (os.access(home, os.W_OK) or os.access(folder, os.R_OK)):
        return folder
    folder = Path(environ.get("TMPDIR") or "/tmp", f"helm-adopt-{os.getuid()}")
    with suppress(OSError):  # it matters only to a command that writes, which then says so
        folder.mkdir(mode=0o700, exist_ok=True)
    # Undo carries out what a journal says, so nobody else may have put one there.
    if os.path.lexists(folder) and (folder.lstat().st_uid, folder.lstat().st_mode & 0o077) != (os.getuid(), 0):
        raise AdoptError(
            f"there is no home folder, and {folder} is not private", "Set HELM_ADOPT_STATE_DIR to a folder of yours."
        )
    return folder


def undone_runs(runs: Sequence[Run]) -> set[str]:
    """Returns the ids of the runs whose work is no longer in place. Undoing an undo brings a run back."""
    undone = {run.id for run in runs if run.status is Status.REVERTED}
    for run in sorted(runs, key=lambda run: run.last_write, reverse=True):
        if run.undoes and run.status is Status.DONE and run.id not in undone:
            undone.add(run.undoes)
    return undone


class Journal:
    def __init__(self, folder: Path, command_started: float) -> None:
        self.folder = folder
        self._command_started = command_started
        self.written: list[str] = []  # the runs in which this command has begun to write

    def read_all(self) -> tuple[list[Run], list[AdoptError]]:
        """Returns the runs, the last to write first, and what is wrong with the files that cannot be read."""
        runs, problems = [], []
        for path in self.folder.glob(f"*{_SUFFIX}"):
            try:
                runs.append(Run.read(path))
            except AdoptError as problem:
                problems.append(problem)
        return sorted(runs, key=lambda run: run.last_write, reverse=True), problems

    def runs_on(self, cluster: ClusterIdentity) -> list[Run]:
        return [run for run in self.read_all()[0] if run.cluster.is_same(cluster) is not False]

    def find(self, run_id: str) -> Run | None:
        """Finds a run by its id, or by a start or end of it that fits no other."""
        paths = [path for path in self.folder.glob(f"*{_SUFFIX}") if run_id]
        fitting = [path for path in paths if path.stem.startswith(run_id) or path.stem.endswith(run_id)]
        return Run.read(fitting[0]) if len(fitting) == 1 else None

    def open_run(self, plan: Plan, cluster: ClusterIdentity, context: str, namespace: str = "") -> RunWriter:
        """Opens a new run, or the one that this plan finishes, so that one undo reverts the whole job."""
        with writing(self.folder), self._locked() as folder_descriptor:
            if earlier := self._run_to_continue(plan, cluster):
                return RunWriter(earlier.path)
            now = time.time()
            name = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{secrets.token_hex(2)}"
            writer = RunWriter(self.folder / f"{name}{_SUFFIX}")
            try:
                writer.begin(plan, cluster, context, namespace, now)
            except AdoptError:
                writer.path.unlink(missing_ok=True)
                raise
            os.fsync(folder_descriptor)
            return writer

    def _run_to_continue(self, plan: Plan, cluster: ClusterIdentity) -> Run | None:
        runs = self.runs_on(cluster)
        undone, refs = undone_runs(runs), {step.ref for step in plan.steps()}
        for run in runs:
            same_job = (run.action, run.release, run.undoes) == (plan.action, plan.release, plan.undoes)
            overlaps = not run.objects or not refs or not refs.isdisjoint(run.objects)
            is_open = run.status in _CUT_OFF or run.ended > self._command_started
            if same_job and overlaps and is_open and run.id not in undone:
                return run
        return None

    @contextmanager
    def _locked(self) -> Iterator[int]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield descriptor
        finally:
            os.close(descriptor)
