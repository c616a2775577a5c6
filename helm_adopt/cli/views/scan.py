"""The answer of `scan`, as lines and as facts."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timezone

from helm_adopt.cli.console import Line, Style, table
from helm_adopt.cli.views.formats import finding_lines
from helm_adopt.model.commands import counted, listed
from helm_adopt.model.findings import Code, warning
from helm_adopt.model.refs import Json
from helm_adopt.model.times import parse_time
from helm_adopt.scan.unmanaged import Scan, Scanned, ScanRequest

_UNITS = (("y", 365 * 86400), ("d", 86400), ("h", 3600), ("m", 60))
_LONGEST_GAP = 160


def scan_facts(found: Scan) -> Json:
    return {
        "findings": [finding.to_json() for finding in found.findings],
        "objects": [
            {
                **each.live.ref.to_json(),
                "application": each.application.name or None,
                "madeBy": each.maker or None,
                "created": each.live.metadata.get("creationTimestamp"),
                "formerRelease": each.former_release and each.former_release.to_json(),
                "owners": [owner.to_json() for owner in each.managers],
                "findings": [finding.to_json() for finding in each.findings],
            }
            for each in found.objects
        ],
        "next": list(found.next_steps),
    }


def scan_lines(found: Scan, request: ScanRequest) -> Iterator[Line]:
    if found.objects:
        yield from _table(found, request)
        yield Line()
    for finding in found.findings:
        cut = finding.message[:_LONGEST_GAP].rpartition(", ")[0]
        rest = f" and {finding.message[len(cut) :].count(', ')} more (-o json has all)"
        is_long = len(finding.message) > _LONGEST_GAP and cut
        yield from finding_lines([warning(finding.code, cut + rest) if is_long else finding])
    if doubted := [each for each in found.objects if any(one.code is Code.UNVERIFIED for one in each.findings)]:
        why = next(one.message for one in doubted[0].findings if one.code is Code.UNVERIFIED)
        names = listed([str(each.live.ref) for each in doubted], 3)
        yield from finding_lines([warning(Code.UNVERIFIED, f"{names} may have a manager: {why}")])
    yield Line(_summary(found, request), Style.BOLD)
    yield from map(Line, found.next_steps)


def _table(found: Scan, request: ScanRequest) -> list[Line]:
    now = datetime.now(timezone.utc)
    first, last = 0 if request.all_namespaces else 1, None if request.with_managed else -1
    rows = [
        (
            each.live.ref.namespace or "-",
            each.application.name or "-",
            str(each.live.ref).partition("/")[0],
            each.live.ref.name,
            _maker(each),
            _age(each, now),
            f"{each.managers[0].tool}: {each.managers[0].name}".removesuffix(": ") if each.managers else "-",
        )[first:last]
        for each in found.objects
    ]
    return table([("NAMESPACE", "APPLICATION", "KIND", "NAME", "MADE BY", "AGE", "MANAGED BY")[first:last], *rows])


def _maker(each: Scanned) -> str:
    maker = "kubectl" if each.maker.startswith("kubectl-") else each.maker or "unknown"
    return f"{maker} (left by release {each.former_release.name})" if each.former_release else maker


def _age(each: Scanned, now: datetime) -> str:
    created = parse_time(each.live.metadata.get("creationTimestamp"))
    if created is None:
        return "-"
    seconds = max(0, int((now - created).total_seconds()))
    return next((f"{seconds // size}{unit}" for unit, size in _UNITS if seconds >= 2 * size), f"{seconds}s")


def _summary(found: Scan, request: ScanRequest) -> str:
    unmanaged = [each for each in found.objects if not each.managers]
    applications = {each.application for each in unmanaged if each.application.name}
    text = counted(len(unmanaged), "unmanaged object") if unmanaged else "No unmanaged objects"
    if request.with_managed:
        text += f" among {len(found.objects)}"
    if request.selector:
        text += f" with {request.selector}"
    if applications:
        text += f", {counted(len(applications), 'application')}"
    return text + (", in what could be listed." if found.findings else ".")
