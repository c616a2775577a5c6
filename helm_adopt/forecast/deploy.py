"""One deploy as a value: each object before and after it. Rules read it, and cures return amended copies."""

from __future__ import annotations

import secrets
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from helm_adopt.forecast.answers import Attempt
from helm_adopt.forecast.successors import pair_successors
from helm_adopt.helm.chart import Chart
from helm_adopt.helm.chart_files import ChartFacts
from helm_adopt.helm.flags import VALUES_FLAGS, Flags
from helm_adopt.helm.manifests import Document, events_of
from helm_adopt.helm.patches import Method
from helm_adopt.helm.records.record import History, Record
from helm_adopt.helm.versions import RESET_THEN_REUSE_VALUES, ROLLS_BACK_OVER_UNLISTED, SERVER_SIDE_APPLY, Version
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Finding
from helm_adopt.model.objects import LiveObject, contents_of, merged
from helm_adopt.model.refs import Json, Ref, Release
from helm_adopt.model.secrets import Redactor, passwords_in, plain_text, stored_data, values_in
from helm_adopt.model.workloads import volume_of
from helm_adopt.release_state.target import TargetRelease

HookVerb = Literal["install", "upgrade", "rollback", "delete"]  # as hooks name them


class Role(Enum):
    DEPLOYED = auto()  # the release has deployed it, and goes on rendering it
    ADOPTED = auto()  # it exists, and no good revision vouches for its contents
    NEW = auto()
    DROPPED = auto()  # the revision that Helm compares with has it, and this deploy does not
    HOOK = auto()
    CRD_FILE = auto()  # from crds/
    FORMER = auto()  # it stays in the release from which this one takes over


EXISTING = (Role.DEPLOYED, Role.ADOPTED)
RENDERED = (*EXISTING, Role.NEW)


class Fate(Enum):
    """What a cure does to an object before Helm runs."""

    NONE = auto()
    SPARED = auto()
    RECREATED = auto()


@dataclass(frozen=True, repr=False)
class Transition:
    """What a deploy does to one object. A hook may share its ref with a dropped or a rendered object."""

    ref: Ref
    role: Role
    before: LiveObject | None = None  # None also where it is `unread`
    document: Document | None = None  # what this deploy renders
    stored: Document | None = None  # what the revision that Helm compares with has
    answer: Attempt = field(default_factory=Attempt)  # to the dry run of Helm's request
    unread: AdoptError | None = None
    is_sent: bool = True  # false for a hook of another event, and for a file of crds/ that is not applied
    fate: Fate = Fate.NONE

    @property
    def rendered(self) -> Json:
        """The chart's object, with a Secret's values as the server stores them."""
        return as_stored(self.document.body) if self.document else {}

    @property
    def old(self) -> Json:
        """The live object or, where that is gone or cannot be read, the stored one."""
        return self.before.body if self.before else as_stored(self.stored.body) if self.stored else {}

    @cached_property
    def after(self) -> Json:
        """The object after the deploy: the server's answer, else an estimate. Empty for one that is deleted."""
        if self.document is None:
            return self.old if self.role is Role.FORMER or self.fate is Fate.SPARED else {}
        is_updated = self.before and self.role is not Role.HOOK and self.fate is not Fate.RECREATED
        return self.answer.result or (dict(merged(self.old, self.rendered)) if is_updated else self.rendered)

    @cached_property
    def is_changed(self) -> bool:
        if self.before is None or self.fate is Fate.RECREATED:
            return True
        return self.after is not self.before.body and contents_of(self.after) != contents_of(self.before.body)


def as_stored(body: Json) -> Json:
    if (body.get("apiVersion"), body.get("kind")) != ("v1", "Secret"):
        return body
    return {**{key: value for key, value in body.items() if key != "stringData"}, "data": stored_data(body)}


class VolumeMove(NamedTuple):
    """A new claim that takes the volume of an old one."""

    source: LiveObject
    target: LiveObject  # as it will be created
    user: Ref  # the workload that mounts it afterwards

    @property
    def is_occupied(self) -> bool:
        """Whether the new claim exists, with another volume."""
        return bool(self.target.uid) and volume_of(self.target).name not in {"", volume_of(self.source).name}


@dataclass(frozen=True, repr=False, eq=False)
class Deploy:
    verb: HookVerb
    target: TargetRelease
    helm_version: Version
    flags: Flags
    method: Method
    transitions: tuple[Transition, ...]
    base: Record | None = None  # the revision that Helm compares with
    chart: Chart | None = None  # None for a rollback, an uninstall, and manifests that the user gave
    facts: ChartFacts | None = None  # the chart's name and the values, as the new revision will have them
    payload: Json | None = None  # the record that Helm will store, where its dry run gives it
    rolls_back_to: Record | None = None
    former_release: Release | None = None
    named_successors: Mapping[Ref, Ref] = field(default_factory=dict)  # by the user
    unserved: tuple[Ref, ...] = ()  # Helm refuses the deploy for these
    repeated: frozenset[Ref] = frozenset()  # rendered more than once
    unnamed_hooks: tuple[Document, ...] = ()  # they have a generateName, and so no transition
    clean_up_hooks: Mapping[Ref, Document] = field(default_factory=dict)  # they run if an atomic deploy fails
    blind_templates: frozenset[str] = frozenset()  # they call `lookup`, which found nothing in this rendering
    gaps: tuple[Finding, ...] = ()  # what could not be gathered
    asked_about: frozenset[Ref] | None = None  # None stands for the whole deploy
    # What cures have amended, beside the transitions:
    manifests: Mapping[int, str] = field(default_factory=dict)  # by revision
    mark: str = field(default_factory=lambda: secrets.token_hex(4))  # of the amendments in those
    moves: tuple[VolumeMove, ...] = ()
    counts: Mapping[Ref, int] = field(default_factory=dict)  # the replicas that workloads get back after Helm

    @property
    def history(self) -> History:
        return self.target.history

    @property
    def release(self) -> Release:
        return self.target.release

    @property
    def installs(self) -> bool:
        return self.verb == "install"

    @property
    def is_whole(self) -> bool:
        """Whether all objects of the deploy are known. Manifests that the user gave may be a part."""
        return self.chart is not None or self.verb in {"rollback", "delete"}

    @property
    def events(self) -> frozenset[str]:
        return events_of(self.verb)

    @property
    def hook_method(self) -> Method:
        """Helm 4's uninstall applies its hooks server-side, however the release was deployed."""
        return Method.SERVER_SIDE if self.verb == "delete" and self.helm_version in SERVER_SIDE_APPLY else self.method

    @property
    def stops_at_unlisted(self) -> bool:
        """Whether a rollback fails on an object that exists and that the latest revision lacks."""
        return self.method is not Method.SERVER_SIDE or self.helm_version not in ROLLS_BACK_OVER_UNLISTED

    @property
    def values_before(self) -> Json:
        return self.base.given_values if self.base else {}

    @property
    def values_after(self) -> Json:
        return self.facts.given if self.facts else self.rolls_back_to.given_values if self.rolls_back_to else {}

    @property
    def reuse_flag(self) -> str:
        """The flag of this Helm that keeps the last deploy's values beside those that are given."""
        return "--reset-then-reuse-values" if self.helm_version in RESET_THEN_REUSE_VALUES else "--reuse-values"

    def flags_to_set(self, assignment: str) -> str:
        """Returns the flags that change one value and no other. Helm drops the stored values once any is given."""
        is_reusing = self.values_after and not (self.flags.only(VALUES_FLAGS).items or self.flags.reuses_values)
        return shlex.join(["--set", assignment, *([self.reuse_flag] if is_reusing else [])])

    def having(self, *roles: Role) -> dict[Ref, Transition]:
        return {each.ref: each for each in self.transitions if each.role in roles}

    @cached_property
    def objects(self) -> dict[Ref, Transition]:
        """The objects of the new revision, in Helm's order."""
        return self.having(*RENDERED)

    @cached_property
    def sent(self) -> list[Transition]:
        """The objects, hooks and files of crds/ that Helm or a cure writes."""
        return [each for each in self.transitions if each.document and each.is_sent]

    @cached_property
    def hooks(self) -> dict[Ref, Transition]:
        return self.having(Role.HOOK)

    @cached_property
    def namesakes(self) -> set[Ref]:
        """The objects that Helm may delete, where KIND/NAME stands for several of them."""
        refs = {each.ref for each in self.transitions if each.role in {Role.DROPPED, Role.HOOK} and each.before}
        counts = Counter(map(str, refs))
        return {ref for ref in refs if counts[str(ref)] > 1}

    @cached_property
    def first_hooks(self) -> dict[Ref, Transition]:
        """The hooks that run before Helm writes the objects, in Helm's order."""
        hooks = ((each.document, each) for each in self.hooks.values() if each.document)
        first = [(hook.hook_weight, each) for hook, each in hooks if f"pre-{self.verb}" in hook.hook_events]
        return {each.ref: each for _, each in sorted(first, key=lambda pair: (pair[0], pair[1].ref.name))}

    @cached_property
    def successors(self) -> dict[Ref, Ref]:
        """For each object that goes, the one that takes its place under another name."""
        before = {each.ref: each.old for each in self.transitions if each.stored}
        names = (self.former_release or self.release).name, self.release.name
        hooks = {ref: each for ref, each in self.hooks.items() if ref.is_secret and self.former_release}
        after = {ref: each.after for ref, each in (hooks | self.objects).items()}
        return pair_successors(before, after, self.named_successors, *names)

    def successor_of(self, ref: Ref) -> Transition | None:
        new = self.successors.get(ref)
        return self.objects.get(new) or self.hooks[new] if new else None

    @cached_property
    def carried_values(self) -> set[str]:
        """The values, as stored, that the new revision's Secrets hold."""
        secrets = (each for ref, each in self.objects.items() if ref.is_secret)
        return {value for each in secrets for value in stored_data(each.after).values()}

    @cached_property
    def secrets(self) -> Redactor:
        """Knows the values of the deploy's Secrets, and the passwords in those and in the chart's values."""
        own = (each for each in self.transitions if each.ref.is_secret)
        bodies = [body for each in own for body in (each.old, each.document.body if each.document else {})]
        bodies += (each.body for each in (self.base.hook_documents if self.base else ()) if each.ref.is_secret)
        records = (each.defaults for each in (self.base, self.rolls_back_to) if each)
        texts = {plain_text(value) for body in bodies for value in stored_data(body).values()}
        defaults = [self.facts and self.facts.defaults, *records, *texts]
        passwords = passwords_in([self.values_before, self.values_after], defaults)
        return Redactor([*passwords, *(list(values_in(body)) for body in bodies)])

    def program_run_before(self, ref: Ref | None = None) -> Ref | None:
        """Returns a hook that runs before Helm writes this object or hook, and could do anything to the cluster."""
        earlier = takewhile(lambda each: each != ref, self.first_hooks)
        return next((each for each in earlier if each.runs_a_program), None)

    def is_blind(self, change: Transition) -> bool:
        """Says whether the real deploy may render this otherwise."""
        return may_call(change, self.blind_templates)

    def manifest_of(self, record: Record) -> str:
        return self.manifests.get(record.revision, record.manifest)

    def with_manifest(self, record: Record, manifest: str) -> Deploy:
        return replace(self, manifests={**self.manifests, record.revision: manifest})

    def amended(self, changes: Iterable[Transition]) -> Deploy:
        """Returns the deploy with these transitions in the place of those for the same object and role."""
        new = {(each.ref, each.role): each for each in changes}
        return (
            replace(self, transitions=tuple(new.get((each.ref, each.role), each) for each in self.transitions))
            if new
            else self
        )


def may_call(change: Transition, templates: Iterable[str]) -> bool:
    """Says whether one of these templates has a part in an object. Any template can call a partial."""
    name = PurePosixPath(change.document.source).name if change.document else ""
    return any(each == name or each.startswith("_") or not name for each in templates)
