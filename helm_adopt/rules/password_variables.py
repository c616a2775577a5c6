"""Whether a workload gets another password than its data has, through a variable or any other field."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from helm_adopt.forecast.deploy import EXISTING, Deploy, Role, Transition
from helm_adopt.forecast.password_variables import Variable, password_variables
from helm_adopt.forecast.storage.claims import claims_at
from helm_adopt.forecast.storage.formats import program_of
from helm_adopt.forecast.world import Unreadable, World
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, Harm, loss
from helm_adopt.model.keys import has_keys
from helm_adopt.model.objects import strings_in
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import MASK, is_credential_name, masked, plain_text, stored_data
from helm_adopt.model.uses import secrets_of_data, uses_of
from helm_adopt.model.value_paths import assigned, spelled
from helm_adopt.model.workloads import containers_of, is_bound, keeps_data, mounts_of
from helm_adopt.rules import remedies
from helm_adopt.rules.passwords import (
    Verdict,
    forgotten_passwords,
    is_judged_with_its_secret,
    lookup_finding,
    verdict_by_values,
)
from helm_adopt.rules.registry import deploy_rule, rule

# Credentials that another system checks. To rotate one, people point the chart at another Secret.
_OF_ANOTHER_SYSTEM = re.compile(r"(?i)TOKEN|API_?KEY|ACCESS_?KEY|CLIENT_?SECRET|SMTP|MAIL|LDAP|OAUTH")
_WITH_ACCOUNTS = {"postgres", "mysql", "mongo", "rabbitmq", "influxdb"}  # which they keep among their data


@rule(*EXISTING, Role.DROPPED, Role.FORMER, every=True, asks="whether its passwords change")
def password_variable(change: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    new = deploy.successor_of(change.ref) or change
    if not (new.document and keeps_data(change.old) and keeps_data(new.after)):
        return
    own = {each.ref: each for each in deploy.transitions if each.is_sent}
    sources = [
        set(uses_of(ref, {"containers": containers_of(body)}))
        for ref, body in ((change.ref, change.old), (new.ref, new.after))
    ]
    switched = {use.target for use in sources[0] ^ sources[1]}

    def outside(ref: Ref) -> Json:
        """Reads what the deploy does not write, only if the workload changes how it uses that."""
        return live.body if ref in switched and (live := world.get(ref)) else {}

    before = password_variables(change.ref, change.old, lambda ref: own[ref].old if ref in own else outside(ref))
    if not (olds := [each for each in before if _holds_a_password(each)]):
        return
    after = list(password_variables(new.ref, new.after, lambda ref: own[ref].after if ref in own else outside(ref)))
    by_verdict = defaultdict(list)
    for old in olds:
        heirs = [each for each in after if each.name == old.name]
        if not heirs or any(each.value in {None, old.value} for each in heirs):
            continue
        if is_judged_with_its_secret(old, heirs[0], deploy, world):
            continue
        if heirs[0].source in own and deploy.is_blind(own[heirs[0].source]):
            yield lookup_finding(f"the variable {old.name}", deploy)
        else:
            by_verdict[_verdict(old, heirs[0], change, new, deploy, world)].append(old.name)
    for (harm, why, lacks_values), names in by_verdict.items():
        message = f"the deploy changes the password in {listed(list(dict.fromkeys(names)))}, {why}"
        if harm is Harm.LOSES:
            keep = "to keep it, give the chart the live value, or an existing Secret that holds it"
            ways = keep, remedies.reuse_values(deploy) if lacks_values else "", remedies.find_values(world)
            yield loss(Code.SECRET_CHANGE, message, *ways, accept="if the new value is meant")
        else:
            yield Finding(Code.SECRET_CHANGE, harm, message)


def _holds_a_password(variable: Variable) -> bool:
    """Outside a Secret, such a name may hold a switch or a path, as ALLOW_EMPTY_PASSWORD does."""
    text = plain_text(variable.value or "")
    return bool(variable.value) and (variable.source.is_secret or masked(text, variable.name) == MASK)


def _verdict(
    old: Variable, heir: Variable, change: Transition, new: Transition, deploy: Deploy, world: World
) -> Verdict:
    if verdict := verdict_by_values(old.name, old.value or "", heir.value or "", deploy):
        return verdict
    needed = "Its data may need the old value"
    again = world.rendered_with({})
    redrawn = password_variables(new.ref, again.get(new.ref, {}), lambda ref: again.get(ref, {}))
    source = deploy.objects.get(heir.source) or deploy.hooks.get(heir.source)
    if (
        source
        and source.is_sent
        and any(each[:3] == heir[:3] and each.value not in {None, heir.value} for each in redrawn)
    ):
        return Verdict(Harm.LOSES, f"which the chart generates at random on each deploy. {needed}")
    if source is None and _OF_ANOTHER_SYSTEM.search(old.name):
        return Verdict(Harm.NONE, f"since it now comes from {heir.source}")
    if (old.source, old.key) != (heir.source, heir.key) or Role.ADOPTED in {change.role, source and source.role}:
        place = (
            "the chart has another value"
            if heir.source == new.ref
            else f"{heir.source} has another value in data.{heir.key}"
        )
        return Verdict(Harm.LOSES, f"since {place}. {needed}")
    return Verdict(Harm.RISKS, f"as the chart asks. {needed}")


@deploy_rule(asks="whether it matters that a password of the last deploy is left out")
def forgotten_password(deploy: Deploy, world: World) -> Iterator[Finding]:
    """Blocks an object that is no Secret and loses a password, since the value that it came from is not given."""
    for path, password in forgotten_passwords(deploy).items():
        for change in deploy.having(*EXISTING).values():
            places = _places(change.after, password)
            if change.ref.is_secret or _places(change.old, password) <= places:
                continue
            variables = password_variables(change.ref, change.old, lambda _: {}) if keeps_data(change.old) else ()
            is_told = any(plain_text(each.value or "") == password for each in variables)
            given = {} if is_told else world.rendered_with(assigned({}, {path: password}))
            if _places(given.get(change.ref), password) > places:
                yield loss(
                    Code.SECRET_CHANGE,
                    f"its password came from the value {spelled(path)}; this deploy is not given that value",
                    f"to keep it, give that value again, or add: {deploy.reuse_flag}",
                    accept="if the chart's own password is meant",
                    ref=change.ref,
                )


def _places(body: Json | None, password: str) -> int:
    return sum(password in each for each in strings_in(body))


@rule(Role.NEW)
def new_password_on_old_data(change: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    """Blocks a database that returns to its data after an uninstall, with a password that the chart draws anew."""
    mounts = [each for each in mounts_of(change.after) if each.claim and program_of(each.image) in _WITH_ACCOUNTS]
    has_predecessor = deploy.former_release or change.ref in deploy.successors.values()
    if not mounts or has_predecessor or (deploy.history.exists and not deploy.moves):
        return
    rendered = (deploy.hooks | deploy.objects).values()
    new = {each.ref: each.rendered for each in rendered if not (each.before or deploy.is_blind(each))}
    files = [use for use in secrets_of_data(change.ref, change.after) if use.field == "secret"]

    def passwords(bodies: dict[Ref, Json]) -> dict[str, str | None]:
        def read(ref: Ref) -> Json:
            return bodies.get(ref, {}) if ref in new else {}

        stored = ((use, key, value) for use in files for key, value in stored_data(read(use.target)).items())
        keys = {
            f"data.{key} of {use.target}": value
            for use, key, value in stored
            if is_credential_name(key) and use.reads(key)
        }
        return {each.name: each.value for each in password_variables(change.ref, read(change.ref), read)} | keys

    with suppress(Unreadable):  # a login that covers only the chart's kinds is no reason for a finding
        now = passwords(new)
        claims = world.claims(change.ref.namespace) if now else []
        left = [each.source for each in deploy.moves if each.user == change.ref]
        for mount in mounts:  # a named claim without the release's metadata may have been made for this install
            left += (each for each in claims_at(mount, claims) if mount.template or has_keys(each, deploy.release))
        names = sorted({str(each.ref) for each in left if is_bound(each)})
        again = passwords(world.rendered_with({})) if names else now
        if drawn := [name for name, value in now.items() if again.get(name) != value]:
            yield loss(
                Code.SECRET_CHANGE,
                f"the chart generates {listed(drawn)} at random, but the data in {listed(names)} is from an earlier "
                "install, and needs the password that it had then",
                "give the chart that password, or an existing Secret that holds it",
                accept="if those claims are empty",
            )
