"""What a check can say, and which risks the user has accepted."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from enum import Enum

from helm_adopt.model.errors import AdoptError
from helm_adopt.model.refs import Json


class Severity(str, Enum):
    BLOCKER = "blocker"
    WARNING = "warning"
    NOTE = "note"


class Code(str, Enum):
    OTHER_RELEASE = "other-release"
    STALE_RELEASE = "stale-release"
    OLD_RELEASE_BREAKS = "old-release-breaks"
    GITOPS_OWNER = "gitops-owner"
    CONTROLLER_OWNER = "controller-owner"
    OTHER_TOOL = "other-tool"
    SYSTEM_OBJECT = "system-object"
    TERMINATING = "terminating"
    NOT_IN_CHART = "not-in-chart"
    SECRET_CHANGE = "secret-change"
    IMMUTABLE_FIELD = "immutable-field"
    INVALID_MERGE = "invalid-merge"
    FIELD_CONFLICT = "field-conflict"
    MERGE_LEFTOVER = "merge-leftover"
    HOOK_REPLACES_OBJECT = "hook-replaces-object"
    CUSTOM_RESOURCE_NOT_UPDATED = "custom-resource-not-updated"
    ATOMIC_DELETES = "atomic-deletes"
    DATA_LOSS = "data-loss"
    PENDING_RELEASE = "pending-release"
    REMOVED_API = "removed-api"
    MISSING_RECORD = "missing-record"
    CORRUPT_RECORD = "corrupt-record"
    NO_DEPLOYED_REVISION = "no-deployed-revision"
    PARTIAL_RECORD = "partial-record"
    MAYBE_RUNNING = "maybe-running"
    PLAN_OUTDATED = "plan-outdated"
    UNVERIFIED = "unverified"


NEVER_ALLOWED = {
    Code.OTHER_RELEASE: "To move objects out of another release, pass --from-release [NAMESPACE/]NAME.",
    Code.TERMINATING: "Wait until the object is gone; Helm then creates it.",
    Code.PLAN_OUTDATED: "Make the plan again, against the cluster as it is now.",
}


@dataclass(frozen=True, slots=True)
class Finding:
    code: Code
    severity: Severity
    message: str
    remedies: tuple[str, ...] = ()  # one way out each
    allowed: bool = False

    @property
    def blocks(self) -> bool:
        return self.severity is Severity.BLOCKER and not self.allowed

    def to_json(self) -> Json:
        return {
            "code": self.code.value,
            "severity": self.severity.value,
            "message": self.message,
            "remedy": "\n".join(self.remedies),
            "allowed": self.allowed,
        }


def blocker(code: Code, message: str, *remedies: str) -> Finding:
    return Finding(code, Severity.BLOCKER, message, tuple(filter(None, remedies)))


def warning(code: Code, message: str, *remedies: str) -> Finding:
    return Finding(code, Severity.WARNING, message, tuple(filter(None, remedies)))


def note(code: Code, message: str, *remedies: str) -> Finding:
    return Finding(code, Severity.NOTE, message, tuple(filter(None, remedies)))


@dataclass(frozen=True)
class Policy:
    """The user's --allow and --skip-blocked."""

    allow: frozenset[Code] = frozenset()
    skip_blocked: bool = False

    @classmethod
    def parse(cls, allow: Iterable[str], *, skip_blocked: bool = False) -> Policy:
        words = (word.strip() for value in allow for word in value.split(","))
        return cls(frozenset(_allowable_code(word) for word in words if word), skip_blocked)

    def judge(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        return tuple(replace(each, allowed=True) if each.code in self.allow else each for each in findings)

    def blocks(self, findings: Iterable[Finding]) -> bool:
        return any(each.blocks and each.code not in self.allow for each in findings)


def _allowable_code(word: str) -> Code:
    try:
        code = Code(word)
    except ValueError:
        codes = [code.value for code in Code if code not in NEVER_ALLOWED]
        nearest = get_close_matches(word, [code.value for code in Code], n=1)
        hint = f"Did you mean {nearest[0]}?" if nearest else f"The codes are: {', '.join(codes)}."
        raise AdoptError(f'--allow: there is no finding "{word}"', hint) from None
    if code in NEVER_ALLOWED:
        raise AdoptError(f"--allow cannot lift {code.value}", NEVER_ALLOWED[code])
    return code
