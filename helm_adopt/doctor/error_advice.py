"""What to do about those of Helm's errors that a release's records do not explain."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from helm_adopt.helm.errors.wordings import (
    FieldConflictError,
    HelmError,
    OwnershipError,
    ReleaseError,
    StuckCause,
    UnreadableObjectError,
)
from helm_adopt.model.commands import Commands, listed, object_words
from helm_adopt.model.findings import Code
from helm_adopt.model.refs import Json, Ref, Release

_UNSEEN_RECORD = re.compile(r"release: already exists|release has no \d+ version")
# The findings that explain an error, by which a release is picked where the error names none.
_EXPLAINED_BY = {
    StuckCause.OPERATION_IN_PROGRESS: {Code.PENDING_RELEASE},
    StuckCause.RELEASE_NOT_FOUND: {Code.MISSING_RECORD, Code.CORRUPT_RECORD},
    StuckCause.NO_DEPLOYED_RELEASES: {Code.MISSING_RECORD, Code.NO_DEPLOYED_REVISION, Code.PENDING_RELEASE},
    StuckCause.REMOVED_API: {Code.REMOVED_API},
    StuckCause.UNSERVED_API: {Code.REMOVED_API},
    StuckCause.DELETE_FAILED: {Code.REMOVED_API, Code.PENDING_RELEASE},
}
_MEANINGS = {
    StuckCause.OPERATION_IN_PROGRESS: "the newest revision was pending",
    StuckCause.RELEASE_NOT_FOUND: "it could read no record of the release in that namespace",
    StuckCause.NO_DEPLOYED_RELEASES: "it found no revision to upgrade from",
    StuckCause.REMOVED_API: "a stored revision holds an API that the cluster does not serve",
    StuckCause.DELETE_FAILED: "the uninstall could not delete every object",
}


@dataclass(frozen=True, slots=True)
class ErrorAdvice:
    cause: str
    message: str
    remedies: tuple[str, ...] = ()

    def to_json(self) -> Json:
        return {"cause": self.cause, "message": self.message, "remedy": "\n".join(self.remedies)}


def explaining_codes(errors: Iterable[HelmError], log: str) -> frozenset[Code]:
    causes = (error.cause for error in errors if isinstance(error, ReleaseError))
    codes = frozenset(code for cause in causes for code in _EXPLAINED_BY.get(cause, ()))
    return codes | {Code.CORRUPT_RECORD} if _UNSEEN_RECORD.search(log) else codes


def advice_for(error: HelmError, release: Release, commands: Commands) -> ErrorAdvice:
    """Returns the advice for one of Helm's errors. The release's name may be the placeholder RELEASE."""
    if isinstance(error, OwnershipError):
        adopt = commands.adopt(release.name, "CHART", "--all-conflicts", namespace=release.namespace)
        message = f"{error.kind} {error.name} exists and is not this release's. Helm names only the first such object"
        return ErrorAdvice("ownership", message, (f"to adopt them all, with the values of your deploy: {adopt}",))
    if isinstance(error, FieldConflictError):
        ref = Ref(error.group, error.kind, error.namespace, error.name)
        adopt = commands.adopt(release.name, *object_words(ref, release), namespace=release.namespace)
        message = f"fields of {ref} belong to {listed(list(error.managers)) or 'another manager'}"
        return ErrorAdvice("field-conflict", message, (f"to hand them over: {adopt}",))
    if isinstance(error, UnreadableObjectError):
        asking = commands.kubectl("auth", "can-i", "--list", namespace=error.namespace or release.namespace)
        subject = f"{error.kind} {error.name}" if error.kind else "an object of the chart"
        message = f"Helm could not read {subject}. That is no ownership conflict; most often a right is missing"
        return ErrorAdvice("unreadable-object", message, (f"to see the rights, with the deploy's login: {asking}",))
    return ErrorAdvice(error.cause.value, *_release_advice(error, release, commands))


def _release_advice(error: ReleaseError, release: Release, commands: Commands) -> tuple[str, tuple[str, ...]]:
    upgrade = commands.helm("upgrade", "--install", release.name, "CHART", namespace=release.namespace)
    if error.cause is StuckCause.NAME_IN_USE:
        return "`helm install` refuses a name that has any record, even of a failed install", (f"instead: {upgrade}",)
    if error.cause is StuckCause.ROLLBACK_MISSES_OBJECT:
        message = (
            f"{error.object_kind} {error.object_name} is live but not in the current revision, as when a rollback has "
            "kept it. Helm 3 cannot roll back to a revision that lists it"
        )
        return message, (f"deploy the chart and values of that revision instead: {upgrade}",)
    if error.cause is StuckCause.RECORD_TOO_LARGE:
        message = "the record holds the chart's files, the values and the manifest, and must pack into 1 MiB"
        return message, (
            "to find the large files: du -ak CHART | sort -n | tail",
            f"list them in the chart's .helmignore, or split the chart, and then: {upgrade}",
        )
    if error.cause is StuckCause.UNSERVED_API:
        apis = listed([f"{version} {kind}" for version, kind in error.apis])
        message = f"the chart, or the target of a rollback, needs {apis}, which the cluster does not serve"
        fix = commands.adopt("release", "fix-apis", release.name, namespace=release.namespace)
        return message, (f"install the CRD or update the chart, and then: {upgrade}", f"for a rollback: {fix}")
    return _MEANINGS[error.cause], ()
