"""Which risks the user has accepted or refused: --allow, --deny and --skip-blocked."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import NamedTuple

from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, Severity
from helm_adopt.model.refs import Ref

NEVER_ALLOWED = {
    Code.OTHER_RELEASE: "To move objects out of another release, pass --from-release [NAMESPACE/]NAME.",
    Code.TERMINATING: "Wait until the object is gone; Helm then creates it.",
    Code.PLAN_OUTDATED: "Make the plan again, against the cluster as it is now.",
}
_OUR_FLAG = re.compile(r": (?=--(?:allow|recreate|move-volumes|moved|upgrade-crds|pause-gitops|from-release)\b)")


class Allowance(NamedTuple):
    """One word of --allow. Without a kind and a name, it holds for every object."""

    code: Code
    kind: str = ""  # as the user has spelled it
    name: str = ""
    namespace: str = ""  # only where the deploy has that name in several

    def __str__(self) -> str:
        named = "/".join(filter(None, (self.namespace, self.kind, self.name)))
        return f"{self.code.value}:{named}" if named else str(self.code.value)

    @classmethod
    def of(cls, code: Code, ref: Ref | None = None, *, has_namesake: bool = False) -> Allowance:
        kind, _, name = str(ref).partition("/")
        return cls(code, kind, name, ref.namespace if has_namesake else "") if ref else cls(code)


def allow_words(*allowances: Allowance) -> tuple[str, ...]:
    """Returns the arguments that accept these risks."""
    return ("--allow", ",".join(sorted(set(map(str, allowances))))) if allowances else ()


def allow_flag(code: Code, ref: Ref | None = None, *, has_namesake: bool = False) -> str:
    return shlex.join(allow_words(Allowance.of(code, ref, has_namesake=has_namesake)))


@dataclass(frozen=True)
class Policy:
    """A finding that is allowed is not denied."""

    allow: frozenset[Allowance] = frozenset()
    skip_blocked: bool = False
    deny: frozenset[Code] = frozenset()
    denies_warnings: bool = False
    # Asks the cluster which group and kind a plural or a short name stands for.
    kind_of: Callable[[str], tuple[str, str] | None] = field(default=lambda _: None, compare=False)
    flags_variable: str = ""  # where the user gives our flags, if not on the command line

    @classmethod
    def parse(cls, allow: Iterable[str], deny: Iterable[str] = (), *, skip_blocked: bool = False) -> Policy:
        allowed, denied = frozenset(map(_allowance, _words(allow))), _words(deny)
        codes = frozenset(_code("--deny", word, "warnings") for word in denied if word != "warnings")
        for code in codes.intersection(each.code for each in allowed if not each.name):
            raise AdoptError(f"{code.value} is given to both --allow and --deny", "Leave it out of one.")
        return cls(allowed, skip_blocked, codes, "warnings" in denied)

    def allows(self, code: Code, ref: Ref | None = None) -> bool:
        return any(each.code is code and (not each.name or self.covers(each, ref)) for each in self.allow)

    def covers(self, allowance: Allowance, ref: Ref | None) -> bool:
        return self.names(allowance.kind, allowance.name, ref) and allowance.namespace in {"", ref and ref.namespace}

    def words(self, *, without: Collection[Code] = ()) -> tuple[str, ...]:
        """Returns the arguments that carry these allowances into another command."""
        return allow_words(*(each for each in self.allow if each.code not in without))

    def judge(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        """Marks each finding that is allowed or denied, and gives each blocker the flag that accepts it."""
        return tuple(map(self._judged, findings))

    def blocks(self, findings: Iterable[Finding]) -> bool:
        return any(each.blocks for each in self.judge(findings))

    def names(self, kind: str, name: str, ref: Ref | None) -> bool:
        """Says whether KIND/NAME, as kubectl reads it, is this object."""
        if ref is None or ref.name != name:
            return False
        return kind.lower() in {ref.kind.lower(), str(ref).partition("/")[0]} or self.kind_of(kind) == ref.group_kind

    def _judged(self, finding: Finding) -> Finding:
        code, flag = finding.code, allow_flag(finding.code, finding.ref)
        if self.allows(code, finding.ref) or (finding.lost and all(self.allows(code, ref) for ref in finding.lost)):
            return replace(finding, allowed=True)
        if finding.severity is Severity.BLOCKER:
            finding = replace(finding.with_remedies(finding.accept and f"{finding.accept}: {flag}"), accept="")
        elif code in self.deny or (self.denies_warnings and finding.severity is Severity.WARNING):
            why = f"it blocks because of --deny {code.value if code in self.deny else 'warnings'}"
            can_be_lifted = code not in NEVER_ALLOWED and (finding.ref or code not in self.deny)
            remedy = f"{why}; to accept it: {flag}" if can_be_lifted else why
            finding = replace(finding.with_remedies(remedy), denied=True, accept="")
        return replace(finding, remedies=tuple(map(self._with_variable, finding.remedies)))

    def _with_variable(self, remedy: str) -> str:
        if not self.flags_variable or self.flags_variable in remedy:
            return remedy
        return _OUR_FLAG.sub(f", add to {self.flags_variable}: ", remedy, count=1)


def _words(values: Iterable[str]) -> list[str]:
    return [word.strip() for value in values for word in value.split(",") if word.strip()]


def _code(flag: str, word: str, *other_words: str) -> Code:
    try:
        return Code(word)
    except ValueError:
        codes = [code.value for code in Code if flag == "--deny" or code not in NEVER_ALLOWED]
        nearest = get_close_matches(word, [*other_words, *(code.value for code in Code)], n=1)
        hint = f"Did you mean {nearest[0]}?" if nearest else f"The codes are: {', '.join([*other_words, *codes])}."
        raise AdoptError(f'{flag}: there is no finding "{word}"', hint) from None


def _allowance(word: str) -> Allowance:
    spelled, colon, named = word.partition(":")
    code, (place, _, name) = _code("--allow", spelled), named.rpartition("/")
    namespace, _, kind = place.rpartition("/")
    if code in NEVER_ALLOWED:
        raise AdoptError(f"--allow cannot lift {code.value}", NEVER_ALLOWED[code])
    if colon and not (kind and name and "/" not in namespace):
        raise AdoptError(f'--allow: "{named}" names no object', f"Write it as {code.value}:KIND/NAME.")
    return Allowance(code, kind, name, namespace)
