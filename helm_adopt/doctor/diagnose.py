"""`doctor`: every problem of one release or of many, in the order to fix them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby

from helm_adopt.doctor.error_advice import ErrorAdvice, advice_for, explaining_codes
from helm_adopt.doctor.key_checks import check_members
from helm_adopt.gitops.find_pauses import pause_findings
from helm_adopt.health.api_checks import Apis, KubeVersion, check_apis, check_target
from helm_adopt.health.find_release import ReleaseSearch
from helm_adopt.health.record_guards import check_record_write
from helm_adopt.health.revision_checks import check_corruption, check_deployed, check_lock, stuck_revisions
from helm_adopt.helm.errors.parse import read_errors, release_hint
from helm_adopt.helm.errors.wordings import HelmError
from helm_adopt.helm.records.record import History, chart_label
from helm_adopt.kube.cluster import Lookup
from helm_adopt.kube.errors import ApiError
from helm_adopt.kube.pool import in_background, read_ahead
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, Policy, Severity, warning
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref, Release
from helm_adopt.owners.release_objects import KeyedObjects, find_keyed_objects
from helm_adopt.session import Session

_LIST_FROM = 48  # objects of one kind, in whichever namespaces
_RECORDS_AHEAD = 100  # one page


@dataclass(frozen=True)
class DoctorRequest:
    name: str  # empty for every release
    namespace: str  # empty for all of them
    target: KubeVersion | None = None
    gitops_context: str = ""
    errors: tuple[HelmError, ...] = ()
    suspects: frozenset[Code] | None = None  # given an error of Helm's, the findings that would explain it

    @classmethod
    def of(
        cls,
        session: Session,
        name: str | None,
        all_namespaces: bool,
        log: str | None,
        target: KubeVersion | None,
        gitops_context: str,
    ) -> DoctorRequest:
        name = "" if name is None else session.release(name).name
        request = cls(name, "" if all_namespaces else session.namespace, target, gitops_context)
        return request if log is None else request._about(log)

    def _about(self, log: str) -> DoctorRequest:
        errors = tuple(read_errors(log))
        suspects = explaining_codes(errors, log)
        if not errors and not suspects:
            raise AdoptError(
                "the input holds none of Helm's errors that doctor knows",
                "Helm prints errors on stderr, so pipe them with 2>&1. Or leave --input out, and name the release.",
            )
        told = [(getattr(each, "release_name", None), getattr(each, "release_namespace", None)) for each in errors]
        told.append(release_hint(log))
        name = self.name or next((name for name, _ in told if name), "")
        namespace = next((place for each, place in told if place and each in {None, name}), self.namespace)
        # A release on the command line is in the command line's namespace.
        return replace(
            self, name=name, namespace=self.namespace if self.name else namespace, errors=errors, suspects=suspects
        )

    @property
    def release(self) -> Release | None:
        return Release(self.name, self.namespace) if self.name and self.namespace else None


@dataclass(frozen=True)
class Diagnosis:
    """One release, as Helm sees it. It holds no record, so that thousands fit in memory."""

    release: Release
    findings: tuple[Finding, ...]
    status: str = ""  # empty when Helm finds no release
    revision: int | None = None
    deployed_revision: int | None = None
    chart: str = ""
    members: tuple[Ref, ...] = field(default=(), repr=False)
    target_namespace: str = ""
    is_repairable: bool = False  # by `unlock` or `fix-apis`


@dataclass(frozen=True)
class Report:
    diagnoses: tuple[Diagnosis, ...]
    findings: tuple[Finding, ...]  # those about no one release
    advice: tuple[ErrorAdvice, ...] = ()

    def all_findings(self) -> Iterator[Finding]:
        yield from (finding for diagnosis in self.diagnoses for finding in diagnosis.findings)
        yield from self.findings

    def under(self, policy: Policy) -> Report:
        """Returns the report with allowed findings marked."""
        diagnoses = tuple(replace(each, findings=policy.judge(each.findings)) for each in self.diagnoses)
        return replace(self, diagnoses=diagnoses, findings=policy.judge(self.findings))


def diagnose(session: Session, request: DoctorRequest) -> Report:
    doctor = _Doctor(session, request)
    pauses = in_background(lambda: pause_findings(session, request.namespace, request.gitops_context))
    is_about_records = request.suspects is None or bool(request.suspects)
    if request.release:
        diagnoses = doctor.one(request.release, search=is_about_records)
    else:
        diagnoses = doctor.many() if is_about_records or request.name else []
    is_empty = bool(request.namespace) and not any(each.status for each in diagnoses)
    nowhere = _check_namespace(session, request.namespace) if is_empty else []
    if request.suspects is not None and not request.name:
        diagnoses = [each for each in diagnoses if any(finding.code in request.suspects for finding in each.findings)]
    subject = Release(request.name or "RELEASE", request.namespace or session.namespace)
    if not request.name and len(diagnoses) == 1:
        subject = diagnoses[0].release
    advice = dict.fromkeys(advice_for(error, subject, session.commands) for error in request.errors)
    general = (*nowhere, *pauses.result(), *check_target(request.target))
    return Report(tuple(diagnoses), (*general, *doctor.gaps, *doctor.search.gaps), tuple(advice))


def _check_namespace(session: Session, name: str) -> list[Finding]:
    with suppress(ApiError):  # a login for one namespace often may not read the namespace itself
        if session.cluster.get(Ref.of("v1", "Namespace", "", name), metadata_only=True) is None:
            remedy = f"to look in all of them: {session.commands.adopt('doctor', '-A')}"
            return [warning(Code.NO_DEPLOYED_REVISION, f"there is no namespace {name} in this cluster", remedy)]
    return []


class _Doctor:
    def __init__(self, session: Session, request: DoctorRequest) -> None:
        self._session, self._request = session, request
        _ = session.store.resource  # refuses the SQL driver before any request
        self._apis = Apis(session.cluster.discovery, request.target)
        self.search = ReleaseSearch(session, request.gitops_context)
        self.gaps: list[Finding] = []

    def one(self, release: Release, *, search: bool) -> list[Diagnosis]:
        history = self._session.store.history(release)
        if history.records:
            diagnosis = self._examined(history)
            return [
                self._with_members(diagnosis, self._session.cluster.get_many(diagnosis.members, metadata_only=True))
            ]
        if not search:
            return [Diagnosis(release, ())]
        keyed = self._keyed_objects()
        return [self._absent(release, keyed.by_release.get(release, []))]

    def many(self) -> list[Diagnosis]:
        session, request = self._session, self._request
        search = in_background(self._keyed_objects)
        # A release that comes twice was not listed in one piece, and its second history is whole.
        examined = {history.release: self._examined(history) for history in self._histories()}
        keyed = search.result().by_release
        lookup = self._members(examined.values(), keyed)
        diagnoses = [self._with_members(each, lookup) for each in examined.values()]
        known = {*examined, *(Release(each.release.name, each.target_namespace) for each in diagnoses)}
        for release, objects in keyed.items():
            is_asked = request.name in {"", release.name} and request.namespace in {"", release.namespace}
            if is_asked and release not in known:
                diagnoses.append(self._absent(release, objects))
        if request.name and not diagnoses:
            diagnoses.append(self._absent(Release(request.name, session.namespace), []))
        return sorted(diagnoses, key=lambda each: (each.release.namespace, each.release.name))

    def _histories(self) -> Iterator[History]:
        store, seen = self._session.store, set[Release]()
        records = store.records(self._request.namespace, self._request.name)
        for release, piece in groupby(read_ahead(records, _RECORDS_AHEAD), lambda record: record.release):
            self._session.progress(f"examining releases ({len(seen)})", 0, 0)
            if release.name:
                yield store.history(release) if release in seen else History.of(release, piece)
            seen.add(release)

    def _examined(self, history: History) -> Diagnosis:
        session, commands, latest = self._session, self._session.commands, history.latest
        corrupt, apis = check_corruption(history, commands), check_apis(history, self._apis, commands)
        guards = []
        if corrupt or stuck_revisions(history) or any(finding.code is not Code.UNVERIFIED for finding in apis):
            unlock = ("release", "unlock", history.release.name)
            guards = check_record_write(session, history, self._request.gitops_context, command=unlock)
        lock = check_lock(history, commands, must_wait=any(each.code is Code.MAYBE_RUNNING for each in guards))
        is_repairable = bool(lock) or any(finding.code is Code.REMOVED_API for finding in apis)
        repairs = [*corrupt, *lock, *apis]
        deployed = check_deployed(history, commands)
        if not history.exists and not self._request.name:  # among many, a kept history is somebody's choice
            deployed = [replace(finding, severity=Severity.NOTE) for finding in deployed]
        # What stands in the way of a repair comes before it, and is a blocker only where the repair is for one.
        if not any(finding.blocks for finding in repairs):
            guards = [replace(finding, severity=Severity.WARNING) for finding in guards]
        diagnosis = Diagnosis(history.release, (*guards, *repairs, *deployed), is_repairable=is_repairable)
        if latest is None:
            return diagnosis
        base = history.base
        return replace(
            diagnosis,
            status=latest.status,
            revision=latest.revision,
            deployed_revision=base.revision if base and base.status == "deployed" else None,
            chart=chart_label(latest.payload),
            members=tuple(base.live_refs(session.cluster.discovery)) if base else (),
            target_namespace=latest.target_namespace,
        )

    def _absent(self, release: Release, keyed: list[LiveObject]) -> Diagnosis:
        return Diagnosis(release, tuple(self.search.explain(release, keyed)))

    def _keyed_objects(self) -> KeyedObjects:
        namespace = self._request.namespace or self._session.namespace
        keyed = find_keyed_objects(self._session, namespace)
        self.gaps += keyed.gaps()
        return keyed

    def _members(self, diagnoses: Iterable[Diagnosis], keyed: Mapping[Release, list[LiveObject]]) -> Lookup:
        """Reads the objects that the search for keys did not find, since they lost their label or are gone."""
        cluster = self._session.cluster
        found = {live.ref: live for objects in keyed.values() for live in objects}
        unfound = defaultdict(set)
        for ref in (ref for diagnosis in diagnoses for ref in diagnosis.members if ref not in found):
            unfound[ref.group_kind].add(ref)
        for group_kind, refs in unfound.items():
            if len(refs) >= _LIST_FROM and (resource := cluster.discovery.preferred(*group_kind)):
                with suppress(ApiError):
                    listing = cluster.list_objects(resource, selector="owner!=helm", metadata_only=True)
                    found |= {live.ref: live for live in listing if live.ref in refs}
                    refs.clear()
        rest = cluster.get_many((ref for refs in unfound.values() for ref in refs), metadata_only=True)
        return Lookup(found | rest.found, rest.unreadable)

    def _with_members(self, diagnosis: Diagnosis, lookup: Lookup) -> Diagnosis:
        objects = [lookup.found[ref] for ref in diagnosis.members if ref in lookup.found]
        release = Release(diagnosis.release.name, diagnosis.target_namespace)
        findings = check_members(release, objects, self._session.commands)
        if unread := [ref for ref in diagnosis.members if ref in lookup.unreadable]:
            error = lookup.unreadable[unread[0]]
            message = f"could not check the keys of {listed([str(ref) for ref in unread])}: {error.cause}"
            findings.append(warning(Code.UNVERIFIED, message, error.next_step))
        return replace(diagnosis, findings=(*diagnosis.findings, *findings))
