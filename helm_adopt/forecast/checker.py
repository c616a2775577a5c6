"""Runs the checks on each existing object of a deploy, and gathers the facts that they ask for."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from helm_adopt.forecast.answers import Attempt, Forecast
from helm_adopt.forecast.crd_schemas import is_crd
from helm_adopt.forecast.hook_checks import hook_finding
from helm_adopt.forecast.loss_checks import access_findings, crd_findings, risk_findings, scale_down_findings
from helm_adopt.forecast.merge_checks import dropped_findings, leftover_findings, unsent_findings
from helm_adopt.forecast.neighbours import Neighbours
from helm_adopt.forecast.port_checks import with_assigned_marked
from helm_adopt.forecast.predictor import Predictor
from helm_adopt.forecast.preview import preview_of, setting_findings
from helm_adopt.forecast.refusal_checks import creation_refused, not_checked, rejection_findings
from helm_adopt.forecast.secret_checks import DeployedSecret, Past, replaced_secret_keys, secret_change
from helm_adopt.helm.flags import CHART_FLAGS, REPOSITORY_SWITCHES, Flags
from helm_adopt.helm.manifests import Document
from helm_adopt.helm.patches import Method
from helm_adopt.helm.records.record import is_same_object
from helm_adopt.helm.render import render_again
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, as_warning, warning
from helm_adopt.model.keys import holds_data
from helm_adopt.model.objects import LiveObject, merged
from helm_adopt.model.plan import Preview
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import Redactor, stored_data
from helm_adopt.model.uses import uses_of
from helm_adopt.session import Session

# A pipe, or a file that helmfile deletes when it ends.
_GONE_AFTERWARDS = re.compile(r"/dev/fd/|/helmfile\d+/")


@dataclass(frozen=True)
class Checker:
    session: Session
    predictor: Predictor
    neighbours: Neighbours
    after: Mapping[Ref, LiveObject]  # each object of the deploy, as it will be
    secrets: Redactor
    guarded_command: str  # the deploy to suggest; empty when this run is that deploy

    def findings(self, seen: Forecast, preview: Preview | None, *, is_adoption: bool) -> Iterator[Finding]:
        """Checks an update. For an object that the release has deployed, what passes today goes on passing."""
        live, result, deploy = seen.live, seen.result, self.predictor.deploy
        if live.is_terminating and not is_adoption:
            yield warning(
                Code.TERMINATING,
                "it is being deleted, and will be missing after the deploy",
                "wait until it is gone; Helm then creates it",
            )
        if result is live.body and not (is_adoption or seen.unsent):
            return
        for finding in rejection_findings(seen, self.secrets, self._find_values):
            yield (
                finding
                if is_adoption
                else self.unless_a_hook_helps(finding, live.ref, seen, is_creatable=seen.is_creatable)
            )
        yield from self._secret_findings(live, seen.document, result, is_adoption=is_adoption)
        if result is None or preview is None:
            return
        yield from self._loss_findings(live, result, is_adoption=is_adoption)
        if deploy.method is Method.CLIENT_SIDE and not live.ref.is_custom:
            yield from dropped_findings(live, seen.document.body, result)
        if seen.unsent:
            remedy = (
                "it sends only what differs between two revisions: set those "
                "fields by hand, or deploy once with --force"
            )
            yield from unsent_findings(preview_of(LiveObject(live.ref, result), seen.unsent, self.secrets), remedy)
        if is_adoption and live.ref in deploy.objects:
            yield from leftover_findings(
                live, seen.document.body, result, lambda: self.predictor.replacement(live).result
            )
            if seen.is_ignored and self.guarded_command:
                yield from unsent_findings(
                    preview, f"to have the chart's values written, deploy with: {self.guarded_command}"
                )
            yield from setting_findings(live.ref, preview, self._find_values)

    def recreation(self, seen: Forecast, *, is_adoption: bool) -> tuple[tuple[Finding, ...], Preview | None]:
        """Checks deleting an object for Helm to create it anew, and returns the diff to its replacement."""
        live, attempt = seen.live, self.predictor.replacement(seen.live)
        if attempt.rejections:
            return (creation_refused(live.ref, attempt, self.secrets),), None
        # Without a result, the live object's defaults stand in for those that the server would set.
        result = attempt.result or _with_defaults(seen.document.body, live.body)
        shown = with_assigned_marked(result, seen.document.body, live.body)
        preview = preview_of(live, merged(shown, {"metadata": {"namespace": live.ref.namespace or None}}), self.secrets)
        findings = (
            *([not_checked("that Helm can create it", attempt.unchecked, self.secrets)] if attempt.unchecked else ()),
            *self._secret_findings(live, seen.document, result, is_adoption=is_adoption),
            *self._loss_findings(live, result, is_adoption=is_adoption),
            *setting_findings(live.ref, preview, self._find_values),
        )
        return findings, preview

    def unless_a_hook_helps(self, finding: Finding, ref: Ref, attempt: Attempt, *, is_creatable: bool) -> Finding:
        """Makes a refusal a warning where a hook that runs first could end it, as by deleting the object."""
        hook = self.predictor.deploy.program_run_before(ref)
        if hook and (is_creatable or ref.is_custom or not attempt.is_invalid):
            return as_warning(finding, f"Helm fails on that, unless the hook {hook} clears the way first")
        return finding

    def hook_findings(self, live: LiveObject) -> Iterator[Finding]:
        deploy = self.predictor.deploy
        is_stored = holds_data(live.ref) and any(
            is_same_object(hook.ref, live.ref, record.target_namespace)
            for record in self.predictor.history.newest_first()
            for hook in record.hook_documents
        )
        if finding := hook_finding(live, deploy.hooks[live.ref], deploy.events, is_stored_hook=is_stored):
            yield finding
        elif live.ref.is_secret and deploy.hooks[live.ref].hook_events & deploy.events:
            first = stored_data(deploy.hooks[live.ref].body)
            changed = (key for key, value in first.items() if live.at("data", key) not in (None, value))
            if drawn := [
                f"data.{key}" for key in changed if self._second_rendering.get(live.ref, first).get(key) != first[key]
            ]:
                message = f"it is a hook, which Helm makes anew with another random value of {listed(drawn)}"
                yield warning(Code.SECRET_CHANGE, message, "to keep it, give the chart the live value")

    def is_in_no_revision(self, live: LiveObject, keys: Iterable[str]) -> bool:
        """Says whether a Secret has a value under one of these keys that no rollback could bring back."""
        return any(all(each.data.get(key) != live.at("data", key) for each in self._past[live.ref]) for key in keys)

    def _secret_findings(
        self, live: LiveObject, document: Document, result: Json | None, *, is_adoption: bool
    ) -> Iterator[Finding]:
        keys, commands = replaced_secret_keys(live, document.body, result), self.session.commands
        if keys and self.predictor.deploy.is_blind(document):
            message = f"could not check that `lookup` keeps the live value of {listed([f'data.{key}' for key in keys])}"
            yield warning(Code.UNVERIFIED, message, "read the template, or pass the live value to the chart")
        elif keys and is_adoption:
            yield secret_change(live.ref, keys, commands, "", self._find_values)
        elif keys:
            first = stored_data(document.body)
            later = first if result is None else stored_data(result)

            def is_random(key: str) -> bool:
                return self._second_rendering.get(live.ref, first).get(key) != first.get(key)

            secret = DeployedSecret(live, later, self._past[live.ref], is_random, self._readers(live.ref, later, keys))
            yield from secret.findings(keys, commands, self._find_values)

    def _loss_findings(self, live: LiveObject, result: Json, *, is_adoption: bool) -> Iterator[Finding]:
        def objects(version: str) -> list[LiveObject]:
            """The CRD's objects. Those that the deploy writes or deletes count as the deploy leaves them."""
            found = (
                each
                for each in self.neighbours.custom_objects(live.body, version)
                if each.ref not in deploy.previous or each.ref in deploy.objects
            )
            return [
                LiveObject(each.ref, deploy.objects[each.ref].body) if each.ref in deploy.previous else each
                for each in found
            ]

        deploy = self.predictor.deploy
        losses = (
            *scale_down_findings(live, result, lambda: self.neighbours.claims(live.ref.namespace) or ()),
            *(crd_findings(live, result, objects) if is_crd(live.ref) else ()),
            *access_findings(live, result),
        )
        for loss in losses:  # --allow data-loss also ends sparing, so a mere warning must not suggest it
            needed = tuple(each for each in loss.remedies if "--allow" not in each)
            yield loss if is_adoption else replace(as_warning(loss), remedies=needed)
        yield from risk_findings(live, result)

    def _readers(self, secret: Ref, later: Mapping[str, str], keys: Sequence[str]) -> dict[str, list[Ref]]:
        """Returns, by key, what will still name a key of this Secret. It looks only when a key is removed."""
        readers = defaultdict(list)
        if any(key not in later for key in keys):
            others = (
                each
                for each in self.neighbours.users([secret.namespace])
                if each.ref not in self.predictor.deploy.previous
            )
            for user in {each.ref: each for each in (*others, *self.after.values())}.values():
                for key in {key for use in uses_of(user.ref, user.body) if use.target == secret for key in use.keys}:
                    readers[key].append(user.ref)
        return readers

    @cached_property
    def _past(self) -> dict[Ref, list[Past]]:
        history, past = self.predictor.history, defaultdict(list)
        good = history.last_good.revision if history.last_good else 0
        for record in history.newest_first():
            given, is_rollback = Redactor([record.payload.get("config")]), record.description.startswith("Rollback to")
            with suppress(AdoptError):  # `doctor` reports a manifest that cannot be read
                secrets = (each for each in record.documents if each.ref.is_secret)
                for ref, document in self.session.cluster.discovery.resolve(
                    secrets, record.target_namespace
                ).found.items():
                    past[ref].append(Past(stored_data(document.body), given, record.revision >= good, is_rollback))
        return past

    @cached_property
    def _second_rendering(self) -> dict[Ref, dict[str, str]]:
        """The data of each Secret when the chart is rendered again. A rollback renders nothing."""
        session, history, deploy = self.session, self.predictor.history, self.predictor.deploy
        if deploy.chart is None:
            return {}
        again = render_again(session.helm, session.cluster, history, deploy.chart, installs=deploy.installs)
        secrets = session.cluster.discovery.resolve(
            (each for each in (*again.documents, *again.hooks) if each.ref.is_secret), history.release.namespace
        )
        return {ref: stored_data(document.body) for ref, document in secrets.found.items()}

    @cached_property
    def _find_values(self) -> str:
        release, chart = self.predictor.history.release, self.predictor.deploy.chart
        if chart is None:
            return ""
        flags = chart.flags.only(CHART_FLAGS | REPOSITORY_SWITCHES)
        lasting = Flags(tuple(each for each in flags if not _GONE_AFTERWARDS.search(each.value or "")))
        reference = "CHART" if _GONE_AFTERWARDS.search(str(chart)) else str(chart)
        command = self.session.commands.values(release, reference, *lasting.pasteable_words)
        return f"to find the values that render what is running: {command}"


def _with_defaults(rendered: Json, live: Json) -> Json:
    """Returns a rendered object, with the live one's plain fields of `spec` where it has none.

    Those are mostly defaults.
    """
    plain = {key: value for key, value in (live.get("spec") or {}).items() if isinstance(value, str | bool)}
    defaults = {"spec": plain} if plain else {}
    stored = {"data": stored_data(rendered), "stringData": None} if rendered.get("kind") == "Secret" else {}
    return dict(merged(merged(defaults, rendered), stored))
