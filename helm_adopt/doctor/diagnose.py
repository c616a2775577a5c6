"""`doctor`: every problem of one release or of many, in the order to fix them."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from helm_adopt.doctor.advice.dispatch import UNKNOWN_ERROR, advice_for, blocker_advice
from helm_adopt.doctor.changed_settings import with_changed_settings
from helm_adopt.doctor.examine import Examiner
from helm_adopt.doctor.failed_deploy import FailedDeploy
from helm_adopt.doctor.failed_revision import check_failed_revision
from helm_adopt.doctor.locate import Located, locate
from helm_adopt.doctor.pauses import pauses_of_release
from helm_adopt.doctor.report import Diagnosis, ErrorAdvice, Report
from helm_adopt.doctor.request import DoctorRequest
from helm_adopt.doctor.running import with_readiness
from helm_adopt.doctor.server_side import with_shared_fields
from helm_adopt.doctor.wiring import with_wiring
from helm_adopt.gitops.find_pauses import pause_findings
from helm_adopt.helm.errors.parse import reports_failure
from helm_adopt.helm.errors.values import is_warning
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.commands import SOME_NAMESPACE, SOME_RELEASE
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.refs import Ref, Release
from helm_adopt.move.unfinished import unfinished_moves
from helm_adopt.release_state.api_checks import check_target
from helm_adopt.session import Session
from helm_adopt.threads import in_background


def diagnose(session: Session, request: DoctorRequest) -> Report:
    examiner, context = Examiner(session, request), request.gitops_context
    pauses = None
    if request.log:
        located = locate(session, examiner, request)
    elif request.release:
        located = Located(request, [examiner.one(request.release, seek_lost=True)])
    else:
        pauses = in_background(lambda: pause_findings(session, request.namespace, context))
        located = Located(request, examiner.many(request.name, request.namespace, seek_lost=True))
        if request.name and not located.diagnoses:
            located.diagnoses = [examiner.one(session.release(request.name), seek_lost=True)]
    asked = located.request
    diagnoses = examiner.with_objects(_with_failures(session, asked, located.diagnoses))
    advice = _advice(session, located)
    if asked.is_for_server_side:
        diagnoses = with_shared_fields(session, diagnoses, examiner.objects)
    diagnoses = with_changed_settings(session, diagnoses, examiner.objects)
    diagnoses = with_wiring(session, with_readiness(session, diagnoses, examiner.objects, advice), examiner.objects)
    if len(diagnoses) == 1 and not any(each.code is Code.UNFINISHED_MOVE for each in diagnoses[0].findings):
        halfway = [each.aside() for each in unfinished_moves(session, diagnoses[0].release)]
        # No other deploy passes until the move is finished or undone.
        others = (replace(each, remedies=()) if halfway else each for each in diagnoses[0].findings)
        diagnoses = [replace(diagnoses[0], findings=(*halfway, *others))]
    paused = pauses.result() if pauses else pauses_of_release(session, asked.namespace, context, examiner.objects)
    is_empty = bool(asked.namespace) and not any(each.status for each in diagnoses)
    # A deploy that was refused has not created its namespace, and the advice allows for that.
    nowhere = _check_namespace(session, asked.namespace) if is_empty and (asked.suspects or not asked.log) else []
    general = (
        *nowhere,
        *paused,
        *check_target(asked.target),
        *examiner.gaps(),
        *([] if located.failed else located.gaps),
    )
    return Report(asked, tuple(diagnoses), general, advice, located.remark)


def _with_failures(session: Session, request: DoctorRequest, diagnoses: list[Diagnosis]) -> list[Diagnosis]:
    """Adds why each failed release failed. That takes its records, which a diagnosis does not hold."""

    def with_failure(diagnosis: Diagnosis) -> Diagnosis:
        history = session.store.history(diagnosis.release)
        advised = request.errors if request.release else ()
        failure = check_failed_revision(session, history, request.gitops_context, advised)
        blockers = [each for each in diagnosis.findings if each.blocks]
        # A plain deploy may fail again, so only the cure for the failure is given.
        rest = [
            replace(each, remedies=()) if each.code is Code.NO_DEPLOYED_REVISION else each
            for each in diagnosis.findings
            if not each.blocks
        ]
        return replace(diagnosis, findings=(*blockers, *failure, *rest))

    failed = session.cluster.map(with_failure, (each for each in diagnoses if each.status == "failed"), "explaining")
    by_release = {each.release: each for each in failed}
    return [by_release.get(each.release, each) for each in diagnoses]


def _advice(session: Session, located: Located) -> tuple[ErrorAdvice, ...]:
    request = located.request
    namespace = request.namespace if located.is_namespace_known else SOME_NAMESPACE
    release = Release(request.name or SOME_RELEASE, namespace)
    only_warnings = all(map(is_warning, request.errors))
    record = located.failed
    if only_warnings and not record and any(each.status for each in located.diagnoses):  # that deploy has passed
        record = session.store.history(located.diagnoses[0].release).latest
    deploy, blockers = FailedDeploy(session, release, record, request.gitops_context), request.own_log.blockers
    return (
        *(blocker_advice(code, located.diagnoses) for code in blockers),
        *advice_for(deploy, request.errors, located.diagnoses),
        *([UNKNOWN_ERROR] if only_warnings and not blockers and reports_failure(request.log) else []),
    )


def _check_namespace(session: Session, name: str) -> list[Finding]:
    with suppress(ApiError):  # a login for one namespace often may not read the namespace itself
        if session.cluster.get(Ref.of_namespace(name), metadata_only=True) is None:
            remedy = f"to look in all of them: {session.commands.adopt('doctor', '-A')}"
            return [warning(Code.NO_DEPLOYED_REVISION, f"there is no namespace {name} in this cluster", remedy)]
    return []
