"""A release's records with the API versions that are gone, or going, replaced."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from helm_adopt.helm.manifests import rewrite_manifest
from helm_adopt.helm.records.record import History, Record
from helm_adopt.model.changes import Change, diff_objects
from helm_adopt.model.commands import Commands, listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.objects import digest
from helm_adopt.model.refs import Json, Ref
from helm_adopt.release.api_conversions import convert
from helm_adopt.release_state.api_checks import (
    Apis,
    ApiStatus,
    ApiUse,
    described,
    down_warnings,
    spelled,
    unreadable_manifest,
    uses_in,
)
from helm_adopt.release_state.removed_apis import find_removal

_Convert = Callable[[str, Json], Json | None]


class ApiRepair:
    """Converts a release's records. `rewrites` has the new payload and its diff for each that changes."""

    def __init__(self, history: History, apis: Apis, commands: Commands) -> None:
        self._release, self._apis, self._commands = history.release, apis, commands
        self._uses: list[ApiUse] = []
        self._unreadable: list[Finding] = []
        self._unconverted: dict[str, list[str]] = defaultdict(list)
        self._shown_in: dict[str, int] = {}
        self.rewrites: dict[Ref, tuple[Json, list[Change]]] = {}
        for record in history.newest_first():
            try:
                self._repair(record)
            except AdoptError as error:
                self._unreadable.append(unreadable_manifest(record, error, commands))

    def findings(self) -> list[Finding]:
        findings = [*self._unreadable, *down_warnings(self._uses, self._commands), *self._upgrade_warnings()]
        for cause, revisions in self._unconverted.items():
            message = f"{cause}. Only its apiVersion changes, so a rollback to revision {listed(revisions)} would fail"
            findings.append(warning(Code.UNVERIFIED, message))
        gone = [use for use in self._uses if use.support.status is ApiStatus.GONE]
        custom = [use for use in gone if not find_removal(use.ref.api_version, use.ref.kind)]
        if renamed := [use for use in custom if use.support.successor]:
            message = f"could not check the fields of {described(renamed)} against the new version"
            findings.append(warning(Code.UNVERIFIED, message, "If the schema changed, a rollback there may fail."))
        if dropped := [use for use in custom if not use.support.successor]:
            message = f"the cluster serves {described(dropped)} in no version, so Helm will forget those objects"
            findings.append(warning(Code.REMOVED_API, message, "If you still need them, install their CRD instead."))
        return findings

    def _upgrade_warnings(self) -> list[Finding]:
        apis, release = self._apis, self._release
        going = [use for use in self._uses if use.support.status is ApiStatus.GOING]
        findings = []
        if regrouped := [use for use in going if use.support.successor.partition("/")[0] not in {"", use.ref.group}]:
            message = (
                f"{described(regrouped)} moves to another API group. Helm 3.17.1 and later would delete it "
                "if the next deploy still renders the old group"
            )
            findings.append(warning(Code.REMOVED_API, message, "Move the chart to the new group before you deploy."))
        left = [use for use in going if not use.support.successor or apis.is_going(use.support.successor, use.ref.kind)]
        if left and apis.target:
            message = f"this cluster has no version that lasts to {spelled(apis.target)} for {described(left)}"
            again = self._commands.confirmed("release", "fix-apis", release.name, namespace=release.namespace)
            findings.append(warning(Code.REMOVED_API, message, f"after the cluster upgrade: {again}"))
        return findings

    def _repair(self, record: Record) -> None:
        uses = list(uses_in(record, self._apis))
        self._uses += uses
        if not uses:
            return
        changes: list[Change] = []
        payload = _rewritten(record, partial(self._converted, record.revision, changes))
        if changes:
            self.rewrites[record.live.ref] = payload, changes

    def _converted(self, revision: int, changes: list[Change], part: str, body: Json) -> Json | None:
        ref = Ref.of_object(body)
        support = self._apis.support(ref)
        if not support.successor:
            if support.status is not ApiStatus.GONE:
                return body
            changes.append(Change("remove", part, str(ref), reason=f"{ref.api_version} has no successor"))
            return None
        renamed = body | {"apiVersion": support.successor}
        try:
            converted = convert(body, support.successor)
        except AdoptError as error:
            self._unconverted[error.cause].append(str(revision))
            converted = renamed
        fields = diff_objects(ref, renamed, converted)
        shown_in = self._shown_in.setdefault(digest(body), revision)
        reason = f"fields as in revision {shown_in}" if fields and shown_in != revision else ""
        changes.append(Change("change", part, str(ref), ref.api_version, support.successor, reason=reason))
        changes += [] if reason else fields
        return converted


def _rewritten(record: Record, converted: _Convert) -> Json:
    payload = {**record.payload, "manifest": rewrite_manifest(record.manifest, partial(converted, "manifest"))}
    if payload.get("hooks"):
        hooks = []
        for hook in payload["hooks"]:
            before = hook.get("manifest") or ""
            after = rewrite_manifest(before, partial(converted, "hook"))
            if after == before:
                hooks.append(hook)
            elif after.strip():
                hooks.append({**hook, "manifest": after})
        payload["hooks"] = hooks
    return payload
