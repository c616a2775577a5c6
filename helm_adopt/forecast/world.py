"""What lies around a deploy, for the rules that ask. Each thing is read once, and only on demand.

What cannot be read raises `Unreadable`, so that no rule can take it for something that is not there.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache

from helm_adopt.engine.writer import Writer
from helm_adopt.forecast.answers import Attempt
from helm_adopt.forecast.deploy import Deploy, Transition, as_stored
from helm_adopt.forecast.predict import predict, predict_creation, predict_replacement
from helm_adopt.forecast.predictor import sent_body
from helm_adopt.helm.chart import Chart
from helm_adopt.helm.chart_files import template_texts
from helm_adopt.helm.flags import CHART_FLAGS, REPOSITORY_SWITCHES, VALUES_FLAGS, Flags
from helm_adopt.helm.given_values import held_values
from helm_adopt.helm.patches import Method
from helm_adopt.helm.records.record import History
from helm_adopt.helm.render import render_again
from helm_adopt.kube.discovery import GroupDownError
from helm_adopt.kube.errors import ApiError
from helm_adopt.kube.sweep import Sweep, deployable_kinds, list_kinds
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.kinds import CLAIM, GroupKind
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Json, Ref, Release
from helm_adopt.model.steps import Step
from helm_adopt.session import Session
from helm_adopt.threads import run_all

_THREADS = 16
# A pipe, or a file that helmfile deletes when it ends.
_GONE_AFTERWARDS = re.compile(r"/dev/fd/|/helmfile\d+/")


class Unreadable(AdoptError):
    def __init__(self, error: AdoptError) -> None:
        super().__init__(error.cause, error.next_step)
        self.lacks_right = isinstance(error, ApiError) and error.lacks_right


class World:
    def __init__(self, session: Session, deploy: Deploy) -> None:
        self._session, self._deploy, self.commands = session, deploy, session.commands
        self._got: dict[Ref, LiveObject | AdoptError | None] = {}
        self._lists: dict[tuple[GroupKind, str, str], list[LiveObject] | AdoptError] = {}
        self._renderings: dict[str, dict[Ref, Json]] = {}
        self._tried: dict[str, Attempt] = {}
        self.everything = cache(self._everything)
        self.outages: list[Unreadable] = []  # the server's errors that have left gaps in `everything`

    def get(self, ref: Ref) -> LiveObject | None:
        """Returns the live object, or None if there is none."""
        self.read_ahead([ref])
        if isinstance(found := self._got[ref], AdoptError):
            raise Unreadable(found)
        return found

    def assume(self, live: LiveObject) -> None:
        """Has `get` find an object that a cure creates before Helm runs."""
        self._got[live.ref] = self._got.get(live.ref) or live

    def read_ahead(self, refs: Iterable[Ref]) -> None:
        """Reads these objects in parallel, for `get`."""
        if wanted := [ref for ref in refs if ref not in self._got]:
            lookup = self._session.cluster.get_many(wanted)
            self._got |= {ref: lookup.found.get(ref) or lookup.unreadable.get(ref) for ref in wanted}

    def objects(self, kind: GroupKind, namespace: str = "", version: str = "") -> list[LiveObject]:
        """Lists a kind. No namespace means all of them, and no version the preferred one."""
        key, cluster = (kind, namespace, version), self._session.cluster
        if key not in self._lists:
            try:
                resource = cluster.discovery.resource_of(Ref(*kind, "", "", version))
                for down in () if resource else cluster.discovery.down:
                    if down.startswith(f"{kind[0]}/"):
                        raise GroupDownError(down)
                self._lists[key] = list(cluster.list_objects(resource, namespace)) if resource else []
            except (ApiError, GroupDownError) as error:
                self._lists[key] = error
        if isinstance(found := self._lists[key], AdoptError):
            raise Unreadable(found)
        return found

    def claims(self, namespace: str) -> list[LiveObject]:
        return self.objects(CLAIM, namespace)

    def _everything(self, namespace: str) -> list[LiveObject]:
        """Returns the metadata of the objects of every kind that can be listed, and their owners of other kinds.

        To be sure of a kind, ask `objects`. A custom kind that fails is an outage only if it is an owner's.
        """
        sweep = self._sweep(namespace)
        errors = [Unreadable(error) for kind, error in sweep.errors.items() if not kind.ref("", "").is_custom]
        unlisted = {(kind.group, kind.kind): kind for kind in sweep.errors}
        found, newest = {each.ref: each for each in sweep.objects}, sweep.objects
        while unlisted and newest:
            named = (
                Ref.of(str(owner.get("apiVersion")), str(owner.get("kind")), live.ref.namespace, str(owner.get("name")))
                for live in newest
                for owner in live.owner_references
            )
            owners = {kind.ref(ref.namespace, ref.name) for ref in named if (kind := unlisted.get(ref.group_kind))}
            self.read_ahead(owners)
            answers = [self._got[ref] for ref in sorted(owners - found.keys())]
            errors += (Unreadable(each) for each in answers if isinstance(each, AdoptError))
            newest = [each for each in answers if isinstance(each, LiveObject)]
            found |= {each.ref: each for each in newest}
        owners_apis = {str(owner.get("apiVersion")) for live in found.values() for owner in live.owner_references}
        errors += (Unreadable(GroupDownError(each)) for each in sorted(owners_apis & self._down_apis()))
        self.outages += (each for each in errors if not each.lacks_right)
        return list(found.values())

    def _down_apis(self) -> frozenset[str]:
        return self._session.cluster.discovery.down

    def _sweep(self, namespace: str) -> Sweep:
        cluster = self._session.cluster
        kinds = (each for each in deployable_kinds(cluster.discovery) if each.namespaced or not namespace)
        return list_kinds(cluster, kinds, "", namespace=namespace)

    def try_creation(self, ref: Ref, body: Json) -> Attempt:
        return predict_creation(self._session.cluster, ref, body, Method.CLIENT_SIDE)

    def try_creations(self, bodies: Mapping[str, Json]) -> dict[str, Attempt]:
        """Tries new objects in parallel. Each key is tried once, and stands for all bodies that get the same answer."""
        new = {key: body for key, body in bodies.items() if key not in self._tried}
        answers = run_all(lambda body: self.try_creation(Ref.of_object(body), body), new.values(), _THREADS)
        self._tried.update(zip(new, answers, strict=True))
        return self._tried

    def try_replacement(self, change: Transition) -> Attempt:
        """Tries the chart's object as a new one, although one of its name exists."""
        body = sent_body(self._deploy, change)
        return predict_replacement(self._session.cluster, change.ref, body, self._deploy.method, change.before)

    def try_apply(self, change: Transition) -> Attempt:
        """Tries a hook or a CRD as a server-side apply over the live object of its name."""
        assert change.before and change.document
        return predict(self._session.cluster, change.before, change.document, Method.SERVER_SIDE, release=None)

    def rendered_with(self, values: Json) -> dict[Ref, Json]:
        """Renders the chart again, with these values over the given ones. Without a chart, nothing differs."""
        session, deploy, key = self._session, self._deploy, repr(values)
        if deploy.chart is None:
            return {each.ref: each.rendered for each in deploy.transitions if each.document}
        if key not in self._renderings:
            # As a file they would lose to --set, so all values are given anew.
            flags = deploy.chart.flags
            if values:
                flags = flags.without(VALUES_FLAGS) + held_values(session.helm, deploy.values_after, values)
            self._renderings[key] = self._render(replace(deploy.chart, flags=flags), deploy.history, deploy.installs)
        return self._renderings[key]

    def rendered_as(self, release: Release) -> dict[Ref, Json]:
        """Renders the chart as the cluster is now, for this release or another that exists."""
        deploy = self._deploy
        assert deploy.chart
        if release == deploy.release:
            return self._render(deploy.chart, deploy.history, deploy.installs)
        flags = deploy.chart.flags.without({"--create-namespace", "--replace"})
        return self._render(replace(deploy.chart, flags=flags), self._session.store.history(release), False)

    def _render(self, chart: Chart, history: History, installs: bool) -> dict[Ref, Json]:
        cluster = self._session.cluster
        try:
            again = render_again(self._session.helm, cluster, history, chart, installs=installs)
        except AdoptError as error:
            raise Unreadable(error) from None
        found = cluster.discovery.resolve((*again.hooks, *again.documents), history.release.namespace).found
        return {ref: as_stored(document.body) for ref, document in found.items()}

    def refusal_of(self, step: Step) -> ApiError | None:
        """Tries one of our own writes as a dry run. What is not the server's refusal is left to the rules."""
        try:
            Writer(self._session.cluster, dry_run=True).carry_out(step)
        except AdoptError as error:
            return error if isinstance(error, ApiError) else None
        return None

    def templates(self) -> dict[str, str]:
        return template_texts(self._session.helm, self._deploy.chart) if self._deploy.chart else {}

    def values_command(self) -> str:
        """Returns the command that finds the values under which the chart, if any, renders what runs."""
        release, former = self._deploy.release, self._deploy.former_release
        if self._deploy.chart is None or (former and former.namespace != release.namespace):
            return ""
        chart = self._deploy.chart.as_given
        flags = chart.flags.only(CHART_FLAGS | REPOSITORY_SWITCHES)
        lasting = Flags(tuple(each for each in flags if not _GONE_AFTERWARDS.search(each.value or "")))
        reference = "CHART" if _GONE_AFTERWARDS.search(str(chart)) else str(chart)
        source = ("--from-release", str(former)) if former else ()
        return self.commands.values(release, reference, *source, *lasting.pasteable_words)
