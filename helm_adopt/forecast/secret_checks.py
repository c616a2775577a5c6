"""Whether a deploy may replace the values of a live Secret."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from helm_adopt.model.commands import Commands, listed
from helm_adopt.model.field_sets import owns
from helm_adopt.model.findings import Code, Finding, Severity, blocker
from helm_adopt.model.managers import is_helm
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import Redactor, plain_text, stored_data


def replaced_secret_keys(live: LiveObject, rendered: Json, result: Json | None = None) -> list[str]:
    """Returns the keys of a live Secret whose values a deploy would replace or remove.

    `result` is the server's dry run of that deploy. Without it, the rendered keys are taken to be merged in.
    """
    if not live.ref.is_secret:
        return []
    now = live.at("data") or {}
    later = {**now, **stored_data(rendered)} if result is None else result.get("data") or {}
    return [key for key, value in now.items() if value and later.get(key) != value]


def secret_change(ref: Ref, keys: Sequence[str], commands: Commands, why: str = "", *remedies: str) -> Finding:
    path = keys[0].replace(".", "\\.")
    read = commands.kubectl("get", str(ref), "-o", f"jsonpath={{.data.{path}}}", namespace=ref.namespace)
    return blocker(
        Code.SECRET_CHANGE,
        f"the deploy would replace or remove the live value of {_names(keys)}{why}",
        "to keep it, give the chart the live value, or its setting for an existing Secret",
        f"to read the live value: {read} | base64 -d",
        *remedies,
        "if the new value is meant: --allow secret-change",
    )


@dataclass(frozen=True, repr=False)
class Past:
    """A Secret's data in one revision."""

    data: Mapping[str, str]
    given: Redactor  # the values that the user gave for that revision
    is_current: bool  # the last good revision, or one after it
    is_rollback: bool


@dataclass(frozen=True, repr=False)
class DeployedSecret:
    """What is known of a Secret that the release has deployed, and that the next deploy changes."""

    live: LiveObject
    later: Mapping[str, str]  # its data after the deploy
    past: Sequence[Past]  # newest first
    is_random: Callable[[str], bool]  # whether a second rendering gives this key another value
    readers: Mapping[str, Sequence[Ref]]  # by key, what will still need it

    def findings(self, keys: Sequence[str], commands: Commands, find_values: str) -> Iterator[Finding]:
        by_verdict = defaultdict(list)
        for key in keys:
            by_verdict[self._verdict(key)].append(key)
        for (severity, why), its_keys in by_verdict.items():
            if severity is Severity.BLOCKER:
                yield secret_change(self.live.ref, its_keys, commands, f", {why}", find_values)
            else:
                yield Finding(Code.SECRET_CHANGE, severity, f"the deploy changes {_names(its_keys)}, {why}")

    def _verdict(self, key: str) -> tuple[Severity, str]:
        if self._was_set_by_another(key):
            return Severity.BLOCKER, "which someone else has set"
        if key not in self.later and self.readers.get(key):
            return Severity.BLOCKER, f"which {listed([str(ref) for ref in self.readers[key]])} still names"
        if key not in self.later:
            return Severity.NOTE, "which the chart no longer has"
        if not self.later[key]:
            return Severity.WARNING, "to an empty value; check that the values are complete"
        if not self.is_random(key):
            return Severity.NOTE, "as the chart or its values ask"
        if _is_renewable(self.later, key):
            return Severity.WARNING, "which the chart makes anew on every deploy, as a certificate or a salted hash"
        if self._has_always_changed(key):
            return Severity.WARNING, "to a new random value, as every deploy of this release has"
        return Severity.BLOCKER, "which the chart draws anew at random"

    def _was_set_by_another(self, key: str) -> bool:
        value = self.live.at("data", key)
        if any(each.data.get(key) == value for each in self.past if each.is_current):
            return False
        entries = (
            each for each in self.live.managed_fields if owns(each, ("data", key)) or owns(each, ("stringData", key))
        )
        return {is_helm(str(entry.get("manager"))) for entry in entries} != {True}

    def _has_always_changed(self, key: str) -> bool:
        drawn = [each for each in self.past if key in each.data and not each.is_rollback]
        values = [each.data[key] for each in drawn if not each.given.finds(plain_text(each.data[key]))]
        return len(drawn) == len(values) == len(set(values)) > 1


def _is_renewable(data: Mapping[str, str], key: str) -> bool:
    """Says whether a value is a certificate, the key beside one, or the hash of a password that is kept elsewhere."""
    text = plain_text(data[key])
    has_certificate = any("CERTIFICATE-----" in plain_text(value) for value in data.values())
    return (has_certificate and "-----BEGIN " in text) or bool(re.search(r"\$2[aby]\$\d\d\$", text))


def _names(keys: Sequence[str]) -> str:
    return listed([f"data.{key}" for key in keys])
