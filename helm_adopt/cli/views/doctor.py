"""What `doctor` shows, with --fix and without."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from helm_adopt.cli.confirm import Pipeline
from helm_adopt.cli.console import Line, Style, paragraph
from helm_adopt.cli.invocation import ExitCode, Invocation
from helm_adopt.cli.options import Format, WriteFlags
from helm_adopt.cli.views.formats import fenced, finding_lines, heading, show_report
from helm_adopt.cli.views.plan import PlanView
from helm_adopt.doctor.diagnose import Diagnosis, DoctorRequest, Report, diagnose
from helm_adopt.engine.execution import execute
from helm_adopt.model.commands import counted
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Policy, Severity
from helm_adopt.model.refs import Json
from helm_adopt.release.repair import plan_repairs

_CURED_BY_FIX = frozenset({Code.PENDING_RELEASE, Code.REMOVED_API})


def report(invocation: Invocation, request: DoctorRequest, flags: WriteFlags) -> ExitCode:
    found = _judged(diagnose(invocation.session, request), flags.policy)
    lines = [*_lines(request, found), *_fix_hint(invocation, request, found)]
    show_report(invocation, flags.output, request.release, _facts(found), lines, everywhere=not request.namespace)
    return _exit_code(found)


def fix_and_report(invocation: Invocation, request: DoctorRequest, flags: WriteFlags) -> ExitCode:
    session = invocation.session
    before = _judged(diagnose(session, request), flags.policy)
    if request.suspects is not None and not request.name and len(before.diagnoses) > 1:
        names = ", ".join(str(each.release) for each in before.diagnoses)
        raise AdoptError(f"the error names no release, and fits several: {names}", "Name the one to repair.")
    releases = [each.release for each in before.diagnoses if each.is_repairable]
    plan = plan_repairs(session, releases, request.target, request.gitops_context, flags.policy)
    pipeline = _FixPipeline(invocation, replace(plan, release=request.release), flags)
    pipeline.state, pipeline.everywhere = before, not request.namespace
    code = pipeline.review()
    has_written = code is None
    if code is None:
        result = execute(session.cluster, pipeline.plan, pipeline.open_run())
        if result.is_complete:
            pipeline.state = _state_afterwards(invocation, request, before, flags.policy)
        code = pipeline.report(result)
        if not result.is_complete:
            return code
    if has_written or not pipeline.plan.writes:
        shown = [Line(), *_lines(request, pipeline.state)]
        if flags.output in {Format.TEXT, Format.MARKDOWN}:
            invocation.console.out(shown if flags.output is Format.TEXT else [Line(), *fenced(shown[1:])])
        return max(code, _exit_code(pipeline.state))
    stays = (each for each in before.all_findings() if each.code not in _CURED_BY_FIX)
    if blockers := [each for each in stays if each.blocks and each not in pipeline.plan.findings]:
        invocation.console.err(
            [Line("--fix does not cure:"), *finding_lines(blockers)] if code != ExitCode.BLOCKED else []
        )
        return ExitCode.BLOCKED
    return code


class _FixPipeline(Pipeline):
    """Its one JSON document holds the plan, and under `state` what doctor sees at the end."""

    state: Report
    everywhere: bool

    def _heading(self) -> Line:
        return heading(self._invocation, self.plan.release, everywhere=self.everywhere)

    def _facts(self, view: PlanView) -> Json:
        return {**view.to_json(), "state": _facts(self.state)}


def _state_afterwards(invocation: Invocation, request: DoctorRequest, before: Report, policy: Policy) -> Report:
    if request.suspects is not None and before.diagnoses:  # once cured, it no longer fits the error
        release = before.diagnoses[0].release
        request = replace(request, name=release.name, namespace=release.namespace)
    return _judged(diagnose(invocation.session, replace(request, errors=(), suspects=None)), policy)


def _judged(found: Report, policy: Policy) -> Report:
    diagnoses = tuple(replace(each, findings=policy.judge(each.findings)) for each in found.diagnoses)
    return replace(found, diagnoses=diagnoses, findings=policy.judge(found.findings))


def _exit_code(found: Report) -> ExitCode:
    return ExitCode.BLOCKED if any(finding.blocks for finding in found.all_findings()) else ExitCode.OK


def _lines(request: DoctorRequest, found: Report) -> Iterator[Line]:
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


def _fix_hint(invocation: Invocation, request: DoctorRequest, found: Report) -> Iterator[Line]:
    """Where one command saves several."""
    blockers = [each for each in found.all_findings() if each.blocks]
    if sum(each.code in _CURED_BY_FIX for each in blockers) > 1 and (request.name or request.suspects is None):
        words = filter(None, (request.name, "" if request.namespace else "-A", "--fix"))
        fix = invocation.commands.adopt("doctor", *words, namespace=request.namespace)
        yield Line(f"To unlock and convert in one plan: {fix}")


def _facts(found: Report) -> Json:
    located = [(each.release.to_json(), finding) for each in found.diagnoses for finding in each.findings]
    return {
        "blocked": _exit_code(found) is ExitCode.BLOCKED,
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
