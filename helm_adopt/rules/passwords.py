"""Whether a deploy may replace the values of a live Secret, in place or by a successor."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Literal, NamedTuple

from helm_adopt.forecast.deploy import RENDERED, Deploy, Role, Transition
from helm_adopt.forecast.password_variables import Variable, password_variables
from helm_adopt.forecast.world import World
from helm_adopt.model.commands import Commands, listed
from helm_adopt.model.field_sets import owns
from helm_adopt.model.findings import Code, Finding, Harm, loss
from helm_adopt.model.kinds import SECRET
from helm_adopt.model.managers import is_helm
from helm_adopt.model.objects import FieldPath, leaves_of, value_at
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import MASK, credentials_in, is_password, masked, plain_text, replaced_keys, stored_data
from helm_adopt.model.uses import uses_of
from helm_adopt.model.value_paths import spelled
from helm_adopt.model.workloads import keeps_data
from helm_adopt.rules import remedies
from helm_adopt.rules.hooks import is_left_from_a_run, users_after
from helm_adopt.rules.registry import rule

_SALTED_HASH = re.compile(r"\$2[aby]\$\d\d\$")
_LEAST_LIKENESS = 0.35  # of a key and its new name: `password` and `pw` have more
_SHORTEST_PART = 6  # a shorter value is part of any text


class Verdict(NamedTuple):
    harm: Harm
    why: str = ""  # completes "the deploy changes data.KEY, ..."
    lacks_values: bool = False  # the last deploy's values would keep it


@rule(*RENDERED, Role.HOOK, kind=SECRET, asks="what the deploy does to its passwords")
def secret_change(change: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    olds = (each for each in deploy.transitions if deploy.successors.get(each.ref) == change.ref)
    if any(change.old.get("data", {}).items() <= each.old.get("data", {}).items() for each in olds):
        return  # a copy that we have made for a move, so the rule on its original speaks
    was_deployed = change.ref in deploy.having(Role.DROPPED)
    if change.before and (change.role is not Role.HOOK or was_deployed or is_left_from_a_run(change, deploy)):
        yield from _Replacement(change, change, deploy, world).findings()


@rule(Role.DROPPED, Role.FORMER, kind=SECRET, every=True, asks="what the deploy does to its passwords")
def renamed_secret(change: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    if successor := deploy.successor_of(change.ref):
        if change.unread:
            world.get(change.ref)
        yield from _Replacement(change, successor, deploy, world).findings()


def replacement_finding(ref: Ref, keys: Sequence[str], commands: Commands, why: str = "", *more: str) -> Finding:
    path = keys[0].replace(".", "\\.")
    read = commands.kubectl("get", str(ref), "-o", f"jsonpath={{.data.{path}}}", namespace=ref.namespace)
    return loss(
        Code.SECRET_CHANGE,
        f"the deploy would replace or remove the live value of {_names(keys)}{why and f', {why}'}",
        "to keep it, give the chart the live value, or tell it to use an existing Secret",
        f"to read the live value: {read} | base64 -d",
        *more,
        accept="if the new value is meant",
    )


def lookup_finding(what: str, deploy: Deploy) -> Finding:
    message = f"could not check that `lookup` keeps the live value of {what}"
    remedy = f"{remedies.run_lookup(deploy)}, or pass the live value to the chart"
    return loss(Code.UNVERIFIED, message, remedy, accept="if you have read that the template keeps it")


def verdict_by_values(name: str, now: str, then: str, deploy: Deploy) -> Verdict | None:
    """Judges a change from one stored value to another, where the values of the two deploys tell."""
    back = Verdict(Harm.NONE, f"back to what revision {to.revision} had") if (to := deploy.rolls_back_to) else None
    if _paths_to(then, deploy.values_after, is_whole=True):
        return back or Verdict(Harm.NONE, "as the given values ask")
    sources = _paths_to(now, deploy.values_before)
    given = {_spelled(path): value for path, value in leaves_of(deploy.values_after) if value}
    kept = [given[path] for path in _paths_to(then, deploy.values_after) if path in given]  # perhaps under a new name
    sources -= {_spelled(path) for path, value in leaves_of(deploy.values_before) if value in kept}
    if gone := sources - given.keys():
        is_emptied = gone <= {_spelled(path) for path, _ in leaves_of(deploy.values_after)}
        why = "this deploy sets that value to nothing" if is_emptied else "this deploy is not given that value"
        return Verdict(Harm.LOSES, f"which came from the value {listed(sorted(gone))}; {why}", not is_emptied)
    if not then:
        harm = Harm.LOSES if is_password(name) else Harm.RISKS
        return Verdict(harm, "which becomes empty; check that the values are complete")
    unread = sources & _paths_to(now, deploy.values_after, is_whole=True)
    if unread and is_password(name) and not (back or _paths_to(then, deploy.values_after)):
        return Verdict(
            Harm.LOSES,
            f"which came from the value {listed(sorted(unread))}; the chart no longer takes it from there",
        )
    return back


def forgotten_passwords(deploy: Deploy) -> dict[FieldPath, str]:
    """Returns the passwords among the last deploy's values that this one is not given, under any name."""
    given = {str(value) for _, value in leaves_of(deploy.values_after)}
    return {
        path: str(value)
        for path, value in leaves_of(deploy.values_before if deploy.facts else {}, in_lists=False)
        if isinstance(value, str | int) and masked(value, path[-1]) == MASK
        if str(value) not in given and not value_at(deploy.values_after, path)
        if value != value_at(deploy.facts and deploy.facts.defaults, path)
    }


def is_judged_with_its_secret(old: Variable, new: Variable, deploy: Deploy, world: World) -> bool:
    """Says whether the rules on Secrets speak of this change of a variable."""
    own = (each for each in reversed(deploy.transitions) if each.ref == old.source and each.ref.is_secret)
    if not (secret := next((each for each in own if each.document or deploy.successor_of(each.ref)), None)):
        return False
    change = _Replacement(secret, deploy.successor_of(secret.ref) or secret, deploy, world)
    return old.key in change.keys and (change.new.ref, change.key_in_place_of(old.key)) == (new.source, new.key)


@dataclass(frozen=True, repr=False)
class _Replacement:
    old: Transition
    new: Transition  # the same, unless the Secret gets another name
    deploy: Deploy
    world: World

    @cached_property
    def keys(self) -> list[str]:
        """The keys whose values are at stake."""
        keys = replaced_keys(self.old.old, {"data": self._later})
        if self.old is self.new:
            return keys
        return [key for key in keys if is_password(key) and self._now[key] not in self._carried_on]

    def findings(self) -> Iterator[Finding]:
        if self.keys and self.deploy.is_blind(self.new):
            yield lookup_finding(_names(self.keys), self.deploy)
            return
        by_verdict = defaultdict(list)
        for key in self.keys:
            by_verdict[Verdict(Harm.LOSES) if self.old.role is Role.ADOPTED else self._verdict(key)].append(key)
        for (harm, why, lacks_values), its_keys in by_verdict.items():
            if harm is Harm.LOSES:
                again = remedies.reuse_values(self.deploy) if lacks_values else ""
                ways = again, remedies.find_values(self.world)
                yield replacement_finding(self.old.ref, its_keys, self.world.commands, why, *ways)
            else:
                keep = (
                    ("to keep it, give the chart the live value or an existing Secret",) if harm is Harm.RISKS else ()
                )
                yield Finding(Code.SECRET_CHANGE, harm, f"the deploy changes {_names(its_keys)}, {why}", keep)

    def _verdict(self, key: str) -> Verdict:
        if self.old is self.new and self._was_set_by_another(key):
            return Verdict(Harm.LOSES, "which someone else has set")
        if key not in self._later and (readers := self._still_naming(key)):
            return Verdict(Harm.LOSES, f"which {listed(readers)} still names")
        if (heir := self.key_in_place_of(key)) is None:
            return Verdict(Harm.NONE, "which the chart no longer has")
        if verdict := verdict_by_values(key, self._now[key], self._later[heir], self.deploy):
            return verdict
        again = self.world.rendered_with({}).get(self.new.ref, self.new.rendered)
        if again["data"].get(heir) != self.new.rendered["data"].get(heir):
            return self._drawn_anew(key, heir)
        return self._chosen_by_the_chart(key, heir)

    def _drawn_anew(self, key: str, heir: str) -> Verdict:
        if _SALTED_HASH.search(plain_text(self._later[heir])):
            if gone := forgotten_passwords(self.deploy):
                return Verdict(
                    Harm.LOSES,
                    f"a salted hash; this deploy is not given the value {listed(list(map(spelled, gone)))}",
                    lacks_values=True,
                )
            is_given = any(credentials_in(self.deploy.values_after))  # else its password may be drawn anew too
            return Verdict(Harm.NONE if is_given else Harm.RISKS, "a hash that the chart salts anew on each deploy")
        if _is_renewable(self._later, heir):
            return Verdict(Harm.RISKS, "a certificate that the chart generates on each deploy")
        if with_claims := self._with_claims(key, heir):
            return Verdict(
                Harm.LOSES,
                f"which the chart generates at random on each deploy. The data of {listed(with_claims)} "
                "may need the old value",
            )
        if self._has_always_changed(key):
            return Verdict(Harm.RISKS, "to a new random value, as every deploy of this release has")
        if self._readers or self.new.role is Role.HOOK:
            return Verdict(Harm.RISKS, "to a new random value. No workload with claims is known to read it")
        # Something outside the release may have it.
        return Verdict(Harm.LOSES, "which the chart generates at random on each deploy")

    def _chosen_by_the_chart(self, key: str, heir: str) -> Verdict:
        if _paths_to(self._later[heir], self.deploy.values_after) or not is_password(key):
            return Verdict(Harm.NONE, "as the chart or its values ask")
        with_claims = self._with_claims(key, heir)
        if self.old is not self.new or (heir != key and with_claims):
            return Verdict(Harm.LOSES, f"since {self.new.ref} has another value in data.{heir}")
        if with_claims:
            return Verdict(Harm.RISKS, f"as the chart asks. The data of {listed(with_claims)} may need the old value")
        return Verdict(Harm.NONE, "as the chart or its values ask")

    @cached_property
    def _now(self) -> Mapping[str, str]:
        return self.old.old.get("data") or {}

    @cached_property
    def _later(self) -> Mapping[str, str]:
        """The data afterwards, less a key that is renamed. One from `stringData` stays in the Secret, unread."""
        data, rendered = self.new.after.get("data") or {}, self.new.rendered["data"]
        stored = stored_data(self.old.stored.body) if self.old is self.new and self.old.stored else {}
        if not any(is_password(key) and key not in self._now for key in rendered):
            return data
        left = {key for key in stored if key not in rendered and is_password(key) and not self._still_naming(key)}
        return {key: value for key, value in data.items() if key not in left}

    @cached_property
    def _carried_on(self) -> set[str]:
        secrets = (each for each in self.deploy.transitions if each.ref.is_secret and each.document)
        others = (stored_data(each.after) for each in secrets if each.ref != self.new.ref)
        return {value for data in (self._later, *others) for value in data.values()}

    @cached_property
    def _readers(self) -> dict[Ref, Json]:
        """The deploy's objects that name the Secret, before it or afterwards."""
        bodies = ((each.ref, body) for each in self.deploy.objects.values() for body in (each.old, each.after))
        own = {self.old.ref, self.new.ref}
        return {ref: body for ref, body in bodies if any(use.target in own for use in uses_of(ref, body))}

    def _with_claims(self, *keys: str) -> list[str]:
        """Names the workloads with claims that read the Secret, if anything reads one of these keys.

        A database may take a password once, from its client. Others' workloads count only if the deploy has none.
        """

        def readers(bodies: Iterable[tuple[Ref, Json]]) -> list[str]:
            own = {self.old.ref, self.new.ref}
            uses = [(ref, body, use) for ref, body in bodies for use in uses_of(ref, body) if use.target in own]
            # A volume's `secret` says which keys it takes, and its `secretName` does not.
            is_read = any(use.reads(*keys) for ref, _, use in uses if ref.is_custom or use.field != "secretName")
            return list(dict.fromkeys(str(ref) for ref, body, _ in uses if is_read and keeps_data(body)))

        found = readers((each.ref, body) for each in self.deploy.objects.values() for body in (each.old, each.after))
        if found or self.old is not self.new:
            return found
        return readers(users_after(self.old.ref.namespace, self.deploy, self.world).items())

    def key_in_place_of(self, key: str) -> str | None:
        """Returns the key itself or, for a password that no Secret carries on, the one that its variable reads next.

        Failing that it is the new key most like it, which a variable must read if a variable read the old one.
        """
        if key in self._later:
            return key
        if not is_password(key) or self._now[key] in self._carried_on:
            return None
        before, after = self._variables(self.old.ref, "old"), self._variables(self.new.ref, "after")
        gained = [each for each in self._later if each not in self._now and is_password(each)]
        if names := {name for name, its_key in before if its_key == key}:
            if same := [its_key for name, its_key in after if name in names and its_key in self._later]:
                return same[0]
            unread = self._later.keys() - {its_key for _, its_key in after}
            gained = [each for each in gained if each not in unread or self._is_mounted]
        by_name = {each.lower(): each for each in gained}
        return next((by_name[each] for each in get_close_matches(key.lower(), by_name, 1, _LEAST_LIKENESS)), None)

    def _variables(self, secret: Ref, when: Literal["old", "after"]) -> list[tuple[str, str]]:
        """Returns the name and the key of each variable that reads a password from the Secret."""
        body = self.old.old if when == "old" else self.new.after
        found = (
            variable
            for each in self.deploy.transitions
            for variable in password_variables(each.ref, getattr(each, when), lambda ref: body if ref == secret else {})
        )
        return [(each.name, each.key) for each in found if each.source == secret]

    @cached_property
    def _is_mounted(self) -> bool:
        uses = (use for ref, body in self._readers.items() for use in uses_of(ref, body))
        return any(use.target == self.new.ref and use.field == "secret" for use in uses)

    def _still_naming(self, key: str) -> list[str]:
        if self.old is not self.new:
            return []
        users = users_after(self.old.ref.namespace, self.deploy, self.world)
        return [
            str(ref)
            for ref, body in users.items()
            if any(use.target == self.old.ref and key in use.keys for use in uses_of(ref, body))
        ]

    def _was_set_by_another(self, key: str) -> bool:
        documents = (record.document_of(self.old.ref, or_hook=True) for record in self.deploy.history.current)
        if self.old.before is None or any(
            each and stored_data(each.body).get(key) == self._now[key] for each in documents
        ):
            return False
        entries = (
            each
            for each in self.old.before.managed_fields
            if owns(each, ("data", key)) or owns(each, ("stringData", key))
        )
        return {is_helm(str(entry.get("manager"))) for entry in entries} != {True}

    def _has_always_changed(self, key: str) -> bool:
        records = (each for each in self.deploy.history.newest_first() if not each.rollback_target)
        past = (
            (record, stored_data(document.body))
            for record in records
            if (document := record.document_of(self.old.ref, or_hook=True))
        )
        drawn = [(data[key], record) for record, data in past if key in data]
        values = {value for value, record in drawn if not _paths_to(value, record.given_values)}
        return len(drawn) == len(values) > 1


def _paths_to(stored: str, values: Json, *, is_whole: bool = False) -> set[str]:
    """Returns the given values that a Secret's value is, or else the passwords among them that it contains."""
    text, paths = plain_text(stored).strip(), set()
    for path, value in leaves_of(values):
        given = "" if isinstance(value, bool | dict | list | None) else str(value).strip()
        is_part = not is_whole and len(given) >= _SHORTEST_PART and given in text and is_password(_spelled(path))
        if given and (given in {text, stored} or is_part):
            paths.add(_spelled(path))
    return paths


def _spelled(path: tuple[object, ...]) -> str:
    return ".".join(map(str, path))


def _is_renewable(data: Mapping[str, str], key: str) -> bool:
    """Says whether a value is a certificate, or the key beside one."""
    has_certificate = any("CERTIFICATE-----" in plain_text(value) for value in data.values())
    return has_certificate and "-----BEGIN " in plain_text(data[key])


def _names(keys: Sequence[str]) -> str:
    return listed([f"data.{key}" for key in keys])
