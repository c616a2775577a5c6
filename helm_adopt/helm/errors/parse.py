"""Reads Helm's errors out of a log, however a tool prefixed, coloured, quoted or wrapped them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import astuple

from helm_adopt.helm.errors import conflict_wordings, refusal_wordings, release_wordings, wait_wordings
from helm_adopt.helm.errors.clean_log import readings, regions, unescaped, without_colour
from helm_adopt.helm.errors.guess_release import nearest_hint
from helm_adopt.helm.errors.patterns import Wording
from helm_adopt.helm.errors.values import HelmError, NotReadyError, OwnershipError, RefusalError, ReleaseError
from helm_adopt.helm.manifests import Document, manifest_spans, read_manifest
from helm_adopt.model.errors import AdoptError

# A live object's status may quote a refusal or a timeout, so only the first two tell a log from manifests.
_HELMS_OWN = (*conflict_wordings.WORDINGS, *release_wordings.WORDINGS)
_WORDINGS = (*_HELMS_OWN, *refusal_wordings.WORDINGS, *wait_wordings.WORDINGS)
_ANY_ERROR = re.compile(r"\bError: \S|(?:UPGRADE|INSTALLATION) FAILED")
_RIVALS = 20  # bounds the comparisons for each error
_OBJECT_KEYS = [re.compile(rf"""(?:{key})["']?[ \t]*:""") for key in ("kind", "metadata|items")]
_FIRST_CONTENT = re.compile(r"^(?:---)?[ \t\ufeff]*(?!---)([^\s#].*)", re.MULTILINE)
_MANIFEST_START = re.compile(
    r"""//|\{\s*(?:$|["'a-z])|\[\s*(?:$|\{)|(?:- +)?["']?[a-z]\w*["']?[ \t]*:(?:\s|$)""",
)


def read_errors(text: str) -> list[HelmError]:
    """Returns each error once, in the order of the log. A copy that was cut short gives way to a fuller one."""
    fullest: dict[tuple[object, ...], list[HelmError]] = {}
    order: dict[HelmError, int] = {}
    for _, error in _located_errors(text):
        if error in order:
            continue
        order[error] = len(order)
        rivals = fullest.setdefault(subject_of(error), [])
        if not any(_covers(rival, error) for rival in rivals[-_RIVALS:]):
            for rival in [rival for rival in rivals[-_RIVALS:] if _covers(error, rival)]:
                rivals.remove(rival)
                order[error] = min(order[error], order[rival])
            rivals.append(error)
    return sorted((error for rivals in fullest.values() for error in rivals), key=order.__getitem__)


def reports_failure(text: str) -> bool:
    """Whether a log holds an error in Helm's form, known or not."""
    return bool(_ANY_ERROR.search(unescaped(without_colour(text))))


def subject_of(error: HelmError) -> tuple[object, ...]:
    """Returns what tells an error from others, however much of its message is left."""
    if isinstance(error, ReleaseError):
        return error.cause, error.object_kind, error.object_name
    if isinstance(error, RefusalError):
        return error.cause, error.kind, error.namespace, error.name
    if isinstance(error, NotReadyError):
        return NotReadyError, error.kind or error.hook, error.namespace, error.name
    return type(error), error.kind, error.namespace, error.name


def release_hint(text: str) -> tuple[str | None, str | None]:
    """Returns the release's name and namespace, as the log gives them last before the error that stopped Helm."""
    # Scripts often shrug off "release: not found" about some other release, so an error about an object counts first.
    first = None
    for position, error in _located_errors(text):
        if not isinstance(error, ReleaseError):
            return nearest_hint(text, position)
        first = first or position
    return nearest_hint(text, first)


def looks_like_manifests(text: str) -> bool:
    """Whether to read this as manifests rather than as a log. A manifest with a syntax error still is one."""
    spans = manifest_spans(text)
    first = next(filter(None, (_FIRST_CONTENT.search(text, *span) for span in spans)), None)
    if not first:  # a chart that renders no object
        return "# Source: " in text and not _has_error(text)
    if not _MANIFEST_START.match(first[1]) or not all(key.search(text) for key in _OBJECT_KEYS):
        return False
    if not _has_error(text):
        return True
    if _has_error(text[: spans[0][0]]) or "\nError: " in text:
        return False
    try:
        return not any(map(_reports_error, read_manifest(text)))
    except AdoptError:
        return False


def _has_error(text: str) -> bool:
    return any(_located_errors(text, _HELMS_OWN))


def _reports_error(document: Document) -> bool:
    """Whether this is an Event, or an object whose status has the error, as with Flux and Argo CD."""
    report = document.body if document.body["kind"] == "Event" else document.body.get("status")
    return _has_error(json.dumps(report))


def _located_errors(text: str, wordings: Sequence[Wording] = _WORDINGS) -> Iterator[tuple[int, HelmError]]:
    """Yields each error with the offset at which its line ends."""
    for offset, region in regions(text, {wording.key for wording in wordings}):
        found: list[tuple[int, HelmError]] = []
        for reading in readings(region):
            cleaner = list(_errors_by_line(reading, wordings))
            by_line = dict(cleaner)
            found = [each for each in found if not _has_half_a_kind(each[1], by_line.get(each[0]))] + cleaner
        line, end = -1, -1
        for its_line, error in sorted(found, key=lambda entry: entry[0]):
            for _ in range(its_line - line):
                end = region.find("\n", end + 1) % (len(region) + 1)
            line = its_line
            yield offset + end, error


def _has_half_a_kind(error: HelmError, cleaner: HelmError | None) -> bool:
    """Whether a wrap and a log's prefix have made, say, Role of a ClusterRole."""
    if not (isinstance(error, OwnershipError) and isinstance(cleaner, OwnershipError)):
        return False
    return error.name == cleaner.name and cleaner.kind[1:].endswith(error.kind)


def _errors_by_line(reading: str, wordings: Sequence[Wording]) -> Iterator[tuple[int, HelmError]]:
    letters = reading.replace(" ", "").replace("\n", "").replace("\r", "").replace("\f", "")
    present = [wording for wording in wordings if wording.key.replace(" ", "") in letters]
    matches = [(match, wording) for wording in present for match in wording.pattern.finditer(reading)]
    line = counted = 0
    for match, wording in sorted(matches, key=lambda entry: entry[0].start()):
        line += reading.count("\n", counted, match.start()) + reading.count("\r", counted, match.start())
        counted = match.start()
        if error := wording.read(match):
            yield line, error


def _covers(full: HelmError, part: HelmError) -> bool:
    """Whether one error says all that another about the same subject does."""
    if isinstance(part, OwnershipError) and part.names_clauses:
        return False
    for whole, piece in zip(astuple(full), astuple(part), strict=True):
        if isinstance(piece, tuple):
            if not all(any(other[: len(item)] == item for other in whole) for item in piece):
                return False
        elif piece and piece != whole:
            return False
    return True
