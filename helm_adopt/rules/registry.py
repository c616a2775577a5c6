"""How a function becomes a rule, and how all rules run on a deploy."""

from __future__ import annotations

import pkgutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path

from helm_adopt.forecast.deploy import Deploy, Role, Transition
from helm_adopt.forecast.world import Unreadable, World
from helm_adopt.model.findings import Code, Finding, Harm
from helm_adopt.model.kinds import GroupKind
from helm_adopt.model.refs import Ref

DeployRule = Callable[[Deploy, World], Iterable[Finding]]
ObjectRule = Callable[[Transition, Deploy, World], Iterable[Finding]]
_RULES: dict[str, list[DeployRule]] = defaultdict(list)  # by module, so that their order is not that of the imports


def rule(
    *roles: Role, kind: GroupKind | None = None, every: bool = False, asks: str = "", unread: Harm = Harm.LOSES
) -> Callable[[ObjectRule], ObjectRule]:
    """Registers a rule on each valid object that has one of these roles and changes, or with `every` on each.

    Its findings are about that object unless they name another. If it reads something that cannot be read, the object
    gets `unverified`: "could not check" what the rule `asks`, with the harm `unread`.
    """

    def register(check: ObjectRule) -> ObjectRule:
        def on_each(deploy: Deploy, world: World) -> Iterator[Finding]:
            for change in deploy.transitions:
                if change.role in roles and kind in {None, change.ref.group_kind} and (every or _is_at_stake(change)):
                    yield from _run(partial(check, change), deploy, world, change.ref, asks, unread)

        _RULES[check.__module__].append(on_each)
        return check

    return register


def deploy_rule(*, asks: str = "", unread: Harm = Harm.LOSES) -> Callable[[DeployRule], DeployRule]:
    """Registers a rule on the deploy as a whole."""

    def register(check: DeployRule) -> DeployRule:
        _RULES[check.__module__].append(lambda deploy, world: _run(check, deploy, world, None, asks, unread))
        return check

    return register


def check(deploy: Deploy, world: World) -> list[Finding]:
    """Runs every rule."""
    import_rules()
    findings = (finding for module in sorted(_RULES) for each in _RULES[module] for finding in each(deploy, world))
    asked = deploy.asked_about
    return [each if asked is None or each.ref in asked else each.aside() for each in findings]


@cache
def import_rules() -> None:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")


def _is_at_stake(change: Transition) -> bool:
    return change.is_sent and change.answer.is_creatable and change.is_changed


def _run(check: DeployRule, deploy: Deploy, world: World, ref: Ref | None, asks: str, harm: Harm) -> Iterator[Finding]:
    try:
        for finding in check(deploy, world):
            yield finding if finding.ref or not ref else replace(finding, ref=ref)
    except Unreadable as error:
        message = f"could not check {asks or 'it'}: {deploy.secrets.redact(error.cause)}"
        remedy = error.next_step or "run the command again"
        yield Finding(Code.UNVERIFIED, harm, message, (remedy,), "to go on without that check", ref)
