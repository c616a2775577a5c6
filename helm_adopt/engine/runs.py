"""One run's file in the journal: a header line, then one event a line, only ever appended."""

from __future__ import annotations

import fcntl
import json
import os
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timezone
from enum import Enum
from pathlib import Path
from typing import IO

from helm_adopt.engine.step_codec import decode_step, encode_step
from helm_adopt.kube.cluster import ClusterIdentity
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.plan import Plan
from helm_adopt.model.refs import Json, Ref, Release
from helm_adopt.model.steps import Delete, Stage

FORMAT = 1
_BULKY_EVENTS = (b'{"event": "stages"', b'{"event": "deploy"', b'{"event": "saved"')


class Status(str, Enum):
    UNFINISHED = "unfinished"  # killed, or still running
    DONE = "done"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    DEPLOYING = "deploying"  # Helm was started, and how it ended has not been dealt with
    DEPLOY_FAILED = "deploy-failed"
    REVERTED = "reverted"  # a guarded deploy failed, and was cleaned up


@dataclass(frozen=True)
class Run:
    path: Path
    id: str
    started: datetime
    cluster: ClusterIdentity
    context: str
    action: str
    release: Release | None
    undoes: str
    status: Status
    ended: float  # seconds since the epoch; 0 while it has no end
    objects: tuple[Ref, ...]
    known_records: dict[Release, frozenset[str]]
    namespace: str  # that of its command. Older journals lack it
    last_write: float  # seconds since the epoch. A run that is continued writes again after later ones have started

    @classmethod
    def read(cls, path: Path) -> Run:
        with _reading(path):
            header, *events = _lines(path, skip=_BULKY_EVENTS)
            if header["format"] > FORMAT:
                raise AdoptError(f"{path} was written by a newer helm adopt", "Update the plugin to read it.")
            decisions = [event for event in events if event["event"] == "intent"]
            end: Json = events[-1] if events and events[-1]["event"] == "end" else {"status": "unfinished", "at": 0}
            known: dict[Release, frozenset[str]] = {}
            for each in (each for intent in decisions for each in intent["knownRecords"]):
                known.setdefault(Release(**each["release"]), frozenset(each["stamps"]))
            return cls(
                path,
                header["run"],
                datetime.fromtimestamp(header["started"], timezone.utc),
                ClusterIdentity.from_json(header["cluster"]),
                header["context"],
                header["action"],
                Release(**header["release"]) if header["release"] else None,
                header["undoes"],
                Status(end["status"]),
                end["at"],
                tuple(dict.fromkeys(Ref.from_json(ref) for intent in decisions for ref in intent["objects"])),
                known,
                header.get("namespace", ""),
                max([header["started"], *(event.get("at", 0) for event in events if event.get("part"))]),
            )

    def is_in(self, namespace: str) -> bool:
        """Says whether it was about a release in this namespace or, lacking one, was made or wrote there."""
        if self.release:
            return self.release.namespace == namespace
        return namespace in {self.namespace, *(ref.namespace for ref in self.objects)}

    def stages(self) -> list[Stage]:
        """Returns every step that was or may have been written, in order."""
        with _reading(self.path):
            events = list(_lines(self.path))[1:]
            untouched = {event["part"]: set(event["untouched"]) for event in events if event["event"] == "end"}
            stages = []
            for event in (event for event in events if event["event"] == "stages"):
                position, skipped = 0, untouched.get(event["part"], set())
                for stored in event["stages"]:
                    steps = (decode_step(each) for index, each in enumerate(stored, position) if index not in skipped)
                    stages.append(tuple(step for step in steps if step))
                    position += len(stored)
            return stages

    def saved(self) -> dict[Ref, LiveObject]:
        """Returns the objects that the run has kept whole, each as it first saw it."""
        with _reading(self.path):
            events = [event for event in _lines(self.path) if event.get("event") in {"saved", "deploy"}]
            bodies = [body for event in events for body in event["objects" if event["event"] == "saved" else "saved"]]
            objects = [LiveObject(Ref.of_object(body), body) for body in bodies]
        objects += [step.saved for stage in self.stages() for step in stage if isinstance(step, Delete)]
        return {live.ref: live for live in reversed(objects)}

    def deploy_notes(self) -> list[Json]:
        with _reading(self.path):
            return [event for event in _lines(self.path) if event.get("event") == "deploy"]


class RunWriter:
    """Appends to one run's file. Each method returns once its lines are on disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.id = path.stem

    def begin(self, plan: Plan, cluster: ClusterIdentity, context: str, namespace: str, started: float) -> None:
        header = {
            "format": FORMAT,
            "run": self.id,
            "started": started,
            "cluster": cluster.to_json(),
            "context": context,
            "namespace": namespace,
            "action": plan.action,
            "release": plan.release and plan.release.to_json(),
            "undoes": plan.undoes,
        }
        self._append(header)

    def intend(self, plan: Plan) -> str:
        """Returns the name of this part of the run."""
        part = secrets.token_hex(4)
        known = [{"release": key.to_json(), "stamps": sorted(value)} for key, value in plan.known_records.items()]
        objects = [ref.to_json() for ref in dict.fromkeys(step.ref for step in plan.steps())]
        self._append(
            {"event": "intent", "part": part, "objects": objects, "knownRecords": known, "at": time.time()},
            {"event": "stages", "part": part, "stages": [list(map(encode_step, stage)) for stage in plan.stages]},
            *([{"event": "saved", "objects": [live.body for live in plan.saved]}] if plan.saved else []),
        )
        return part

    def note_deploy(self, facts: Json) -> None:
        self._append({"event": "deploy", **facts})

    def lock(self, *, wait_seconds: float = 0) -> IO[bytes] | None:
        """Locks the run until the last process that holds the returned file ends. None while another holds it."""
        with writing(self.path):
            file = self.path.open("rb")
        deadline = time.monotonic() + wait_seconds
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return file
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    file.close()
                    return None
                time.sleep(0.2)

    def end(self, status: Status, part: str = "", untouched: Iterable[int] = ()) -> None:
        """Records how the run has ended.

        `untouched` counts the part's steps from 0, and holds those that are known not to have been written.
        """
        at = time.time()
        self._append({"event": "end", "part": part, "status": status.value, "at": at, "untouched": sorted(untouched)})

    def _append(self, *events: Json) -> None:
        # The leading newline closes a line that a kill or a full disk has torn.
        text = "".join(f"\n{json.dumps(event)}" for event in events) + "\n"
        with writing(self.path), os.fdopen(os.open(self.path, _APPEND, 0o600), "wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())


_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT


def _lines(path: Path, skip: tuple[bytes, ...] = ()) -> Iterator[Json]:
    with path.open("rb") as file:
        for line in file:
            if line.strip() and not line.startswith(skip):
                try:
                    yield json.loads(line)
                except ValueError:
                    continue  # torn, so nothing was written on the strength of it


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AdoptError(f"cannot read {path}: {error.strerror}", "Check the file's owner and mode.") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise AdoptError(f"the journal file {path} is damaged", "Restore it from a copy, or delete it.") from None


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AdoptError(
            f"cannot write the journal at {path}: {error.strerror}",
            "Nothing is changed without a journal. Set HELM_ADOPT_STATE_DIR to a folder that you can write.",
        ) from None
