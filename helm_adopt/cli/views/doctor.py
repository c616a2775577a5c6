"""The report of `doctor`, as lines and as facts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from helm_adopt.cli.console import Line, Style, paragraph
from helm_adopt.cli.invocation import ExitCode, Invocation
from helm_adopt.cli.views.formats import finding_lines
from helm_adopt.doctor.diagnose import Diagnosis, DoctorRequest, Report
from helm_adopt.doctor.fix import CURED_BY_FIX
from helm_adopt.model.commands import counted
from helm_adopt.model.findings import Severity
from helm_adopt.model.refs import Json


def exit_code_of(found: Report) -> ExitCode:
    return ExitCode.BLOCKED if any(finding.blocks for finding in found.all_findings()) else ExitCode.OK


def report_lines(request: DoctorRequest, found: Report) -> Iterator[Line]:
    for cure in found.advice:
        yield from paragraph(f"Helm's error [{cure.cause}]: {cure.message}", style=Style.BOLD)
        yield from (line for remedy in cure.remedies for line in paragraph(remedy, "  "))
        yield Line()
    if request.suspects and not request.name:
        yield from paragraph(
            "The error names no release, so what follows is about any release with such a problem, which may not be "
            "yours. To have yours checked, name it: doctor RELEASE."
        )
        yield Line()
    for diagnosis in found.diagnoses:
        if request.release:
            for finding in diagnosis.findings:
                yield from (*finding_lines([finding]), Line())
        elif diagnosis.findings or request.name:
            yield Line(f"{diagnosis.release}  {_state(diagnosis)}", Style.BOLD)
            yield from (*finding_lines(diagnosis.findings, "    "), Line())
    if found.findings:
        yield from (*finding_lines(found.findings), Line())
    yield Line(_summary(request, found), Style.BOLD)


def _summary(request: DoctorRequest, found: Report) -> str:
    counts = Counter(finding.severity for finding in found.all_findings())
    problems = ", ".join(counted(counts[each], each.value) for each in Severity if counts[each]) or "No problems"
    if found.advice and not counts:
        problems = "No problems in the records"
    if request.suspects == frozenset() and not request.name:
        return "The error names no release. To have its records checked too, name it."
    if request.release:
        return f"{problems}. Helm sees {_state(found.diagnoses[0])}."
    place = f"namespace {request.namespace}" if request.namespace else "all namespaces"
    fitting = " with such a problem" if request.suspects is not None and not request.name else ""
    return f"{counted(len(found.diagnoses), 'release')}{fitting} in {place}. {problems}."


def _state(diagnosis: Diagnosis) -> str:
    if not diagnosis.status:
        return "no release"
    state = f"revision {diagnosis.revision}, {diagnosis.status}" + (
        f", chart {diagnosis.chart}" if diagnosis.chart else ""
    )
    is_behind = diagnosis.deployed_revision not in {None, diagnosis.revision}
    return state + (f" (revision {diagnosis.deployed_revision} is deployed)" if is_behind else "")


def fix_hint(invocation: Invocation, request: DoctorRequest, found: Report) -> Iterator[Line]:
    """Suggests --fix where one command saves several."""
    blockers = [each for each in found.all_findings() if each.blocks]
    if sum(each.code in CURED_BY_FIX for each in blockers) > 1 and (request.name or request.suspects is None):
        words = filter(None, (request.name, "" if request.namespace else "-A", "--fix"))
        fix = invocation.commands.adopt("doctor", *words, namespace=request.namespace)
        yield Line(f"To unlock and convert in one plan: {fix}")


def report_facts(found: Report) -> Json:
    located = [(each.release.to_json(), finding) for each in found.diagnoses for finding in each.findings]
    return {
        "blocked": exit_code_of(found) is ExitCode.BLOCKED,
        "helmErrors": [cure.to_json() for cure in found.advice],
        "findings": [
            {**finding.to_json(), "release": release}
            for release, finding in (*located, *((None, finding) for finding in found.findings))
        ],
        "releases": [
            {
                **each.release.to_json(),
                "status": each.status or None,
                "revision": each.revision,
                "deployedRevision": each.deployed_revision,
                "chart": each.chart or None,
            }
            for each in found.diagnoses
        ],
    }
