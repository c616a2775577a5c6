"""One run in the journal: a header line, then one event a line, only ever appended."""

from __future__ import annotations

import json
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from enum import Enum
from itertools import zip_longest
from typing import IO, TypeVar

from helm_adopt.engine.run_log import RunLog
from helm_adopt.engine.step_codec import decode_step, encode_step, format_of
from helm_adopt.kube.cluster import Cluster, ClusterIdentity
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.plan import Plan, Saved
from helm_adopt.model.refs import Json, Ref, Release
from helm_adopt.model.steps import Delete, Stage, Step

S = TypeVar("S", bound=Step)

FORMAT = 2  # the newest that we read
CLEAN_UP = "clean-up"  # the action of each write that follows a failed deploy
START = "start"  # that of starting or scaling workloads after Helm, which is part of its deploy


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
    log: RunLog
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
    user: str  # as the server saw it. Only a run in the cluster has one
    last_write: float  # seconds since the epoch. A run that is continued writes again after later ones have started
    format: int

    @classmethod
    def read(cls, log: RunLog) -> Run:
        with _reading(log):
            header, *events = _events(log, with_bulky=False)
            if header["format"] > FORMAT:
                raise AdoptError(f"{log} was written by a newer helm adopt", "Update the plugin to read it.")
            decisions = [event for event in events if event["event"] == "intent"]
            end: Json = events[-1] if events and events[-1]["event"] == "end" else {"status": "unfinished", "at": 0}
            known: dict[Release, frozenset[str]] = {}
            for each in (each for intent in decisions for each in intent["knownRecords"]):
                known.setdefault(Release(**each["release"]), frozenset(each["stamps"]))
            return cls(
                log,
                log.id if log.shared_in else header["run"],
                datetime.fromtimestamp(header["started"], timezone.utc),
                ClusterIdentity.from_json(header["cluster"]),
                str(header["context"]),
                str(header["action"]),
                Release(**header["release"]) if header["release"] else None,
                str(header["undoes"]),
                Status(end["status"]),
                float(end["at"]),
                tuple(dict.fromkeys(Ref.from_json(ref) for intent in decisions for ref in intent["objects"])),
                known,
                str(header.get("namespace", "")),
                str(header.get("user", "")),
                max([header["started"], *(event.get("at", 0) for event in events if event.get("part"))]),
                header["format"],
            )

    def is_in(self, namespace: str) -> bool:
        """Says whether it was about a release in this namespace or, lacking one, was made or wrote there."""
        if self.release:  # a move is also about the release that it takes from
            return any(each.namespace == namespace for each in (self.release, *self.known_records))
        return namespace in {self.namespace, *(ref.namespace for ref in self.objects)}

    def stages(self) -> list[Stage]:
        """Returns every step that was or may have been written, in order."""
        with _reading(self.log):
            events = list(_events(self.log))[1:]
            untouched = {event["part"]: set(event["untouched"]) for event in events if event["event"] == "end"}
            stages = []
            for event in (event for event in events if event["event"] == "stages"):
                position, skipped = 0, untouched.get(event["part"], set())
                for stored in event["stages"]:
                    steps = (decode_step(each) for index, each in enumerate(stored, position) if index not in skipped)
                    stages.append(tuple(step for step in steps if step))
                    position += len(stored)
            return stages

    def steps(self, kind: type[S]) -> list[S]:
        """Returns those of them that are of one kind."""
        return [step for stage in self.stages() for step in stage if isinstance(step, kind)]

    def saved(self) -> dict[Ref, Saved]:
        """Returns the objects that the run has kept whole, each as it first saw it."""
        kept = []
        with _reading(self.log):
            for event in (event for event in _events(self.log) if event.get("event") in {"saved", "deploy"}):
                bodies = event["objects" if event["event"] == "saved" else "saved"]
                for body, fields in zip_longest(bodies, event.get("fields", ()), fillvalue=()):
                    kept.append(Saved(LiveObject(Ref.of_object(dict(body)), dict(body)), tuple(map(tuple, fields))))
        kept += [Saved(step.saved) for step in self.steps(Delete)]
        return {each.live.ref: each for each in reversed(kept)}

    def deploy_notes(self) -> list[Json]:
        with _reading(self.log):
            return [event for event in _events(self.log) if event.get("event") == "deploy"]


class RunWriter:
    """Appends to one run. Each method returns once its lines are stored."""

    def __init__(self, log: RunLog) -> None:
        self.log = log
        self.id = log.id

    def read(self) -> Run:
        return Run.read(self.log)

    def lock(self, share: Callable[[IO[bytes]], None], *, wait_seconds: float = 0) -> ExitStack | None:
        """Returns the run's lock, or None while another process holds it."""
        deadline = time.monotonic() + wait_seconds
        while (held := self.log.lock(share)) is None and time.monotonic() < deadline:
            time.sleep(1 if self.log.shared_in else 0.2)
        return held

    def intend(self, plan: Plan) -> str:
        """Returns the name of this part of the run."""
        part = secrets.token_hex(4)
        known = [{"release": key.to_json(), "stamps": sorted(value)} for key, value in plan.known_records.items()]
        objects = [ref.to_json() for ref in dict.fromkeys(step.ref for step in plan.steps())]
        fields = [each.fields for each in plan.saved]
        self._append(
            {"event": "intent", "part": part, "objects": objects, "knownRecords": known, "at": time.time()},
            {"event": "stages", "part": part, "stages": [list(map(encode_step, stage)) for stage in plan.stages]},
            *(
                [{"event": "saved", "objects": [each.live.body for each in plan.saved], "fields": fields}]
                if plan.saved
                else []
            ),
        )
        return part

    def note_deploy(self, facts: Json) -> None:
        self._append({"event": "deploy", **facts})

    def end(self, status: Status, part: str = "", untouched: Iterable[int] = ()) -> None:
        """Records how the run has ended.

        `untouched` counts the part's steps from 0, and holds those that are known not to have been written.
        """
        at = time.time()
        self._append({"event": "end", "part": part, "status": status.value, "at": at, "untouched": sorted(untouched)})

    def _append(self, *events: Json) -> None:
        self.log.append([json.dumps(event).encode() for event in events])


def header_line(run_id: str, started: float, plan: Plan, cluster: Cluster, user: str) -> bytes:
    header = {
        "format": format_of(plan.steps()),
        "run": run_id,
        "started": started,
        "cluster": cluster.identity.to_json(),
        "context": cluster.transport.context,
        "namespace": cluster.transport.namespace,
        "user": user,
        "action": plan.action,
        "release": plan.release and plan.release.to_json(),
        "undoes": plan.undoes,
    }
    return json.dumps(header).encode()


def _events(log: RunLog, *, with_bulky: bool = True) -> Iterator[Json]:
    for line in log.lines(with_bulky=with_bulky):
        with suppress(ValueError):  # empty, or torn so that nothing was written on the strength of it
            yield json.loads(line)


@contextmanager
def _reading(log: RunLog) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
        what = log if log.shared_in else f"the journal file {log}"
        raise AdoptError(f"{what} is damaged", "Restore it from a copy, or delete it.") from None
