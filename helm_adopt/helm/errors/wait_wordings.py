"""Helm's errors about a hook or a wait that failed or timed out."""

from __future__ import annotations

import re

from helm_adopt.helm.errors.patterns import KIND, LABEL, NAME, Wordings, before, pattern, whole
from helm_adopt.helm.errors.values import HelmError, NotReadyError

WORDINGS = Wordings()

_EVENT = r"(?:`pre-`|`post-`)(?:`install`|`upgrade`)"
_HOOK = rf"(?:`failed`(?P<install>{_EVENT}):|(?P<upgrade>{_EVENT})`hooks failed:`)\s*"
_COUNT = r"(?:\d+\s*`error`(?:`s`)?`occurred:`\*\s*)?"
_HOOK_BEFORE = pattern(rf"{_HOOK}{_COUNT}\Z")
# Many programs time out in the same words, so those count only after Helm's own.
_HELM_BEFORE = pattern(
    rf"(?:{_HOOK}|`Error:`|`FAILED:`|`being set:`|`failed:`|`with chart`[^:]{{1,200}}:\s*){_COUNT}"
    r"(?:`client rate limiter Wait returned an error:`(?:`rate: Wait(n=1) would exceed`)?)?\Z"
)


def _not_ready(lead: re.Match[str] | None, kind: str = "", name: str = "", namespace: str = "") -> NotReadyError:
    event = "".join((lead["install"] or lead["upgrade"] or "").split()) if lead else ""
    return NotReadyError(event, whole(kind), whole(name), whole(namespace))


@WORDINGS.reader("timed out waiting for", "`timed out waiting for the condition`")
@WORDINGS.reader("context deadline")
def _timeout(match: re.Match[str]) -> HelmError | None:
    lead = before(match, _HELM_BEFORE)
    return lead and _not_ready(lead)


@WORDINGS.reader(
    "not ready. status:",
    rf"`resource`(?P<kind>{KIND})\s*/\s*(?P<namespace>{LABEL})?\s*/\s*(?P<name>{NAME})\s*`not ready. status:`",
)
@WORDINGS.reader(
    "resource not ready",
    rf"`resource not ready, name:`(?P<name>{NAME})\s*`, kind:`(?P<kind>{KIND})\s*`, status`(?P<namespace>)",
)
def _unready_object(match: re.Match[str]) -> HelmError:
    """Reads Helm 4's wording, which names the namespace since 4.1.1."""
    return _not_ready(before(match, _HOOK_BEFORE), match["kind"], match["name"], match["namespace"])


_JOB_REASONS = ("BackoffLimitExceeded", "DeadlineExceeded", "PodFailurePolicy")


def _failed_job(match: re.Match[str]) -> HelmError:
    return _not_ready(before(match, _HOOK_BEFORE), "Job", match["name"])


for _reason in _JOB_REASONS:
    WORDINGS.reader(_reason, rf"\b`job`(?P<name>{NAME})??\s*`failed: {_reason}`")(_failed_job)


def _failed_pod(match: re.Match[str]) -> HelmError:
    return _not_ready(match, "Pod", match["name"])


for _key in ("hooks failed: ", "failed pre-install", "failed post-install"):
    WORDINGS.reader(_key, rf"{_HOOK}{_COUNT}`pod`(?P<name>{NAME})\s*`failed`")(_failed_pod)
