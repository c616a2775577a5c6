"""Which revision to roll back to, for an object that has stopped working since a deploy."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, takewhile

from helm_adopt.forecast.successors import family_of
from helm_adopt.helm.records.record import History, Record
from helm_adopt.model.commands import Commands
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.uses import needs_of
from helm_adopt.model.workloads import containers_of
from helm_adopt.release_state.revision_checks import rollback_command


def way_back(history: History, ref: Ref, working: Sequence[LiveObject] = ()) -> Record | None:
    """Returns the last good revision that had the object otherwise: if one has pods that are `working`, that one.

    What a rollback has left behind is no way back.
    """
    latest = origin = history.latest
    if latest is None or origin is None or latest.status != "deployed":
        return None
    by_number, earlier = {each.revision: each for each in history.records}, []
    with suppress(AdoptError):  # a manifest that cannot be read has its own finding
        while origin:
            if 0 < origin.rollback_target < origin.revision:
                origin = by_number.get(origin.rollback_target) or history.last_good_before(origin.rollback_target)
            else:
                origin = history.last_good_before(origin.revision)
            if origin and _settings(origin, ref) != _settings(latest, ref):
                earlier.append(origin)
    had_it = list(takewhile(lambda each: body_in(each, ref), earlier))
    running = [_images(pod.body) for pod in working]
    proven = (each for each in had_it if any(_images(body_in(each, ref)) <= images for images in running))
    renamed = (each for each in earlier[:1] if _has_predecessor(each, latest, ref))
    return next(chain(proven, had_it, renamed), None)


def rollback_remedy(record: Record | None, commands: Commands) -> str:
    return f"to roll back to revision {record.revision}: {rollback_command(record, commands)}" if record else ""


def body_in(record: Record, ref: Ref) -> Json:
    document = record.document_of(ref)
    return document.body if document else {}


def _settings(record: Record, ref: Ref) -> list[object]:
    """Returns an object's spec, and the data of the ConfigMaps and Secrets that its pods need."""
    body = body_in(record, ref)
    needed = (body_in(record, each) for each in sorted(needs_of(ref, body)))
    return [body.get("spec"), *((each.get("data"), each.get("stringData")) for each in needed)]


def _has_predecessor(record: Record, latest: Record, ref: Ref) -> bool:
    names = {(each.ref.kind, each.ref.name) for each in latest.documents}
    gone = (each for each in record.documents if (each.ref.kind, each.ref.name) not in names)
    return any(family_of(each.ref) == family_of(ref) for each in gone)


def _images(body: Json) -> set[str]:
    return {str(each.get("image")) for each in containers_of(body)}
