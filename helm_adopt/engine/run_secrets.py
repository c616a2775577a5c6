"""Runs kept as Secrets in one namespace. This is a stored format, whose version is in the Secrets' type.

Each append is packed with gzip and cut into Secrets that are never changed. An append that lacks a part does not count.
"""

from __future__ import annotations

import base64
import gzip
import io
import re
import secrets
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import IO

from helm_adopt.engine.run_log import RunLog, is_bulky
from helm_adopt.kube.cluster import Cluster
from helm_adopt.kube.discovery import SECRETS
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.keys import MANAGED_BY
from helm_adopt.model.managers import OUR_MANAGER
from helm_adopt.model.objects import LiveObject, value_at

TYPE = "helm-adopt/run.v1"
KEPT_RUNS = 50
LOCK_EXPIRY_SECONDS = 15.0

_PREFIX = "helm-adopt.run."
RUN_LABEL, _PART = "helm-adopt/run", "helm-adopt/part"
_NAME = re.compile(rf"{re.escape(_PREFIX)}([\d-]+-[0-9a-f]+)\.(\d{{4,}}-[0-9a-f]+)\.(\d+)of(\d+)")
_MOST_BYTES = 700_000
_MOST_UNPACKED_BYTES = 256 * 2**20
_RENEW_SECONDS = 3.0


class RunSecrets:
    def __init__(self, cluster: Cluster, namespace: str, run_id: str, known: Iterable[LiveObject] = ()) -> None:
        self.id, self.shared_in, self._cluster = run_id, namespace, cluster
        self._known = list(known)  # from a list of all runs, for the first read
        self._last_renewal = "", 0.0  # the lock's resourceVersion, and when we first saw it

    def __str__(self) -> str:
        return f"run {self.id} in the Secrets of namespace {self.shared_in}"

    def lines(self, *, with_bulky: bool) -> Iterator[bytes]:
        known, self._known = self._known, []
        stored = known if known and not with_bulky else self._list("" if with_bulky else f",{_PART}=brief")
        appends: dict[tuple[str, int], dict[int, LiveObject]] = defaultdict(dict)
        for live in stored:
            if match := _NAME.fullmatch(live.ref.name):
                appends[match[2], int(match[4])][int(match[3])] = live
        for (_, count), parts in sorted(appends.items()):
            if len(parts) == count:
                yield from self._unpacked([parts[number] for number in sorted(parts)]).splitlines()

    def append(self, lines: Sequence[bytes]) -> None:
        with self._writing():
            places = (_NAME.fullmatch(live.ref.name) for live in self._list(metadata_only=True))
            position = max((int(match[2].partition("-")[0]) for match in places if match), default=0)
            # The objects first, so that a stored intent always has its steps.
            for part in ("bulky", "brief"):
                if text := b"\n".join(line for line in lines if is_bulky(line) == (part == "bulky")):
                    position, packed, token = position + 1, gzip.compress(text, 6), secrets.token_hex(3)
                    pieces = [packed[start : start + _MOST_BYTES] for start in range(0, len(packed), _MOST_BYTES)]
                    for number, piece in enumerate(pieces, 1):
                        self._create(f"{position:04}-{token}.{number}of{len(pieces)}", part, piece)

    def lock(self, share: Callable[[IO[bytes]], None]) -> ExitStack | None:
        """Takes a lock that this process renews. One that has not been renewed for a while is taken over."""
        holder = secrets.token_hex(8).encode()
        with self._writing():
            live = self._create("lock", "lock", holder)
            if live.at("data", "events") != _encoded(holder):
                if live.resource_version != self._last_renewal[0]:
                    self._last_renewal = live.resource_version, time.monotonic()
                if time.monotonic() - self._last_renewal[1] < LOCK_EXPIRY_SECONDS or not (taken := self._renew(live)):
                    return None
                live = taken
        stop, held = threading.Event(), ExitStack()
        renewer = threading.Thread(target=self._keep_renewing, args=(live, stop), daemon=True)
        renewer.start()
        held.callback(renewer.join, _RENEW_SECONDS)
        held.callback(stop.set)
        return held

    def delete(self) -> None:
        for live in self._list(metadata_only=True):
            self._cluster.delete(live, orphan=False, dry_run=False)

    def _keep_renewing(self, live: LiveObject | None, stop: threading.Event) -> None:
        while live and not stop.wait(_RENEW_SECONDS):
            with suppress(AdoptError):  # the next renewal may pass
                live = self._renew(live)
        if live:
            with suppress(AdoptError):  # it expires
                self._cluster.delete(live, orphan=False, dry_run=False)

    def _renew(self, live: LiveObject) -> LiveObject | None:
        """Returns None when another process has written the lock since it was read."""
        body = {
            "metadata": {"resourceVersion": live.resource_version},
            "data": {"events": _encoded(secrets.token_bytes(8))},
        }
        try:
            return self._cluster.patch(live.ref, body, manager=OUR_MANAGER, dry_run=False)
        except ApiError as error:
            if error.status not in {404, 409}:
                raise
            return None

    def _create(self, suffix: str, part: str, content: bytes) -> LiveObject:
        """Creates one Secret, or returns the one of that name, which may be ours from a reply that was lost."""
        ref = SECRETS.ref(self.shared_in, f"{_PREFIX}{self.id}.{suffix}")
        metadata = {"name": ref.name, "labels": {MANAGED_BY: OUR_MANAGER, RUN_LABEL: self.id, _PART: part}}
        body = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": metadata,
            "type": TYPE,
            "data": {"events": _encoded(content)},
        }
        try:
            return self._cluster.create(ref, body, manager=OUR_MANAGER, dry_run=False)
        except ApiError as error:
            if error.status == 409 and (existing := self._cluster.get(ref)):
                return existing
            raise

    def _list(self, more: str = "", *, metadata_only: bool = False) -> list[LiveObject]:
        return list(
            self._cluster.list_objects(
                SECRETS, self.shared_in, f"{RUN_LABEL}={self.id}{more}", metadata_only=metadata_only
            )
        )

    def _unpacked(self, parts: Sequence[LiveObject]) -> bytes:
        if any(part.at("type") != TYPE for part in parts):
            raise AdoptError(f"{self} was written by a newer helm adopt", "Update the plugin to read it.")
        packed = b"".join(base64.b64decode(part.at("data", "events") or "") for part in parts)
        try:
            return gzip.GzipFile(fileobj=io.BytesIO(packed)).read(_MOST_UNPACKED_BYTES)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError from error

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            advice = "Create the namespace first." if error.status == 404 else error.next_step
            raise AdoptError(
                f"cannot write the journal in namespace {self.shared_in}: {error.cause[:300]}",
                f"Nothing is changed without a journal. {advice} Without "
                "HELM_ADOPT_JOURNAL it is kept on this machine.",
            ) from None


@dataclass(frozen=True)
class RunNamespace:
    cluster: Cluster
    name: str

    def logs(self) -> list[RunSecrets]:
        by_run = defaultdict(list)
        for live in self.cluster.list_objects(SECRETS, self.name, f"{RUN_LABEL},{_PART}=brief"):
            if match := _NAME.fullmatch(live.ref.name):
                by_run[match[1]].append(live)
        return [RunSecrets(self.cluster, self.name, run_id, known) for run_id, known in by_run.items()]

    def create(self, run_id: str, header: bytes) -> RunLog:
        log = RunSecrets(self.cluster, self.name, run_id)
        log.append([header])
        return log

    def user(self) -> str:
        """Returns who the server takes us for. Kubernetes says so since 1.28."""
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        try:
            reply = self.cluster.transport.request(
                "POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", body=review
            )
        except ApiError:
            return ""
        return str(value_at(reply, ("status", "userInfo", "username")) or "")


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()
