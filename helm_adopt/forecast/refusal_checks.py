"""Findings for what the server, or Helm itself, would refuse."""

from __future__ import annotations

import gzip
import json
import re
from collections.abc import Iterable, Iterator, Sequence

from helm_adopt.forecast.answers import Attempt, Conflict, Forecast
from helm_adopt.forecast.next_deploy import NextDeploy
from helm_adopt.helm.flags import Flags
from helm_adopt.helm.patches import Method
from helm_adopt.kube.errors import Cause
from helm_adopt.model.changes import Change
from helm_adopt.model.commands import listed
from helm_adopt.model.diff import diff_objects
from helm_adopt.model.findings import Code, Finding, blocker, warning
from helm_adopt.model.keys import holds_data
from helm_adopt.model.objects import is_contained, value_at
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import MASK, Redactor, masked

_IMMUTABLE = re.compile(
    r"immutable|may not (be )?change|cannot (be )?change|updates to statefulset spec|can ?not be less than"
    r"|may not be (decreased|modified)|only dynamically provisioned|pod updates may not",
    re.IGNORECASE,
)


# The server repeats whole structures in its messages, bare or as one quoted text.
_VALUE_IN_MESSAGE = re.compile(r'Invalid value: (?:[\w.*&]*[{\[].*[}\])]|"(?:map\[|[{\[&])(?:[^"\\]|\\.)*"): ')
_ANY_VALUE_IN_MESSAGE = re.compile(
    r'(?<=Invalid value: )(?:"(?:[^"\\]|\\.)*"|\S+)(?=: )|(?<=Value:).*(?=})|(?<=number )[\d.e+-]+'
)
_MOST_RECORD_BYTES = 2**20


_LONGEST_REASON = 300


def rejection_findings(forecast: Forecast, secrets: Redactor, find_values: str = "") -> Iterator[Finding]:
    """Reports why Helm could not update an object. `find_values` is the remedy that names `helm adopt values`."""
    ref = forecast.live.ref
    immutable = [cause for cause in forecast.rejections if _IMMUTABLE.search(cause.message)]
    if not forecast.is_creatable:
        yield creation_refused(ref, forecast, secrets)
    elif immutable:
        yield blocker(
            Code.IMMUTABLE_FIELD,
            f"the chart changes what cannot be changed: {_reasons(ref, immutable, secrets)}",
            f"make the chart render the live value of {listed(_differing_fields(forecast, immutable, secrets))}",
            find_values,
            recreate_remedy(ref),
        )
    elif forecast.rejections:
        yield blocker(
            Code.INVALID_MERGE,
            "the server refuses the chart's values merged with the live: "
            f"{_reasons(ref, forecast.rejections, secrets)}",
            "first change that field of the live object by hand to what the chart has, or make the chart match it",
            recreate_remedy(ref),
        )


def creation_refused(ref: Ref, attempt: Attempt, secrets: Redactor) -> Finding:
    remedy = "correct the chart or its values"
    if f'namespaces "{ref.namespace}" not found' in attempt.objection:
        remedy = "create the namespace first; for the release's own, pass --create-namespace"
    elif ref.is_custom and ("not declared in schema" in attempt.objection or "unknown field" in attempt.objection):
        remedy += ". If the chart has a newer CRD in crds/, apply that first: `helm upgrade` never does"
    elif attempt.wants_taken_port:
        remedy = (
            "choose another node port, or first free this one in a deploy of its own; "
            "`kubectl get services -A` shows who has it"
        )
    elif not attempt.is_invalid:
        remedy += ", or have the policy, quota or other object that refuses it changed"
    return blocker(
        Code.INVALID_MERGE,
        f"the server refuses the chart's object: {_reasons(ref, attempt.rejections, secrets)}",
        remedy,
    )


def not_checked(what: str, why: str, secrets: Redactor) -> Finding:
    return warning(Code.UNVERIFIED, f"could not check {what}: {secrets.redact(why)[: 2 * _LONGEST_REASON]}")


def unserved_findings(refs: Sequence[Ref], *, is_next: bool) -> Iterator[Finding]:
    """Reports kinds that the cluster lacks. Unless Helm runs next, there is still time to install them."""
    if missing := listed(sorted({f"{ref.kind} ({ref.api_version})" for ref in refs})):
        remedy = "install its CRD first, even if the chart has it in templates/; or use an API version that is served"
        if is_next:
            yield blocker(Code.REMOVED_API, f"the cluster does not serve {missing}, so Helm would refuse", remedy)
        else:
            message = f"the cluster does not serve {missing}, so those objects were not checked"
            yield warning(Code.UNVERIFIED, message, "Helm refuses the chart until they are served")


def flag_findings(flags: Flags, method: Method, *, updates: bool) -> Iterator[Finding]:
    """Reports flags that Helm 4 refuses after it has written its revision. It looks at them only when it updates."""
    replaces, forces = flags.is_on("--force", "--force-replace"), flags.is_on("--force-conflicts")
    if replaces and forces:
        yield blocker(
            Code.REFUSED_FLAGS, "Helm refuses --force-replace with --force-conflicts", "leave one of them out"
        )
    elif updates and replaces and method is Method.SERVER_SIDE:
        message = "Helm 4 refuses --force-replace with server-side apply, which this deploy would use"
        yield blocker(Code.REFUSED_FLAGS, message, "add --server-side=false, or leave out --force-replace")
    elif updates and forces and method is not Method.SERVER_SIDE:
        message = "Helm refuses --force-conflicts without server-side apply, and this deploy would be client-side"
        yield blocker(Code.REFUSED_FLAGS, message, "add --server-side=true, or leave out --force-conflicts")


def repeat_findings(deploy: NextDeploy, new: Iterable[Ref]) -> Iterator[tuple[Ref, Finding]]:
    """Yields the new objects that Helm would create, and then meet again as if they were someone else's."""
    fails = deploy.method is not Method.SERVER_SIDE if deploy.installs else deploy.stops_at_unlisted
    for ref in (each for each in new if fails and each in deploy.repeated):
        message = "the chart renders it more than once, and Helm would fail at the second"
        yield ref, blocker(Code.INVALID_MERGE, message, "remove one, or give it another name")


def size_findings(payload: Json) -> Iterator[Finding]:
    """Blocks a release whose record, as Helm packs it, is more than a Secret can hold."""
    text = json.dumps(payload, separators=(",", ":")).encode()
    size = len(text) * 4 // 3
    if size > _MOST_RECORD_BYTES and (size := len(gzip.compress(text)) * 4 // 3) > _MOST_RECORD_BYTES:
        files = [each for part in ("files", "templates") for each in value_at(payload, ("chart", part)) or ()]
        sizes = sorted(((len(each.get("data") or "") * 3 // 4096, each.get("name")) for each in files), reverse=True)
        yield blocker(
            Code.RECORD_TOO_LARGE,
            f"the release's record would take {size // 1024} KiB, and Kubernetes stores at most 1024",
            "list what no template reads in .helmignore, or split the chart. Its largest files: "
            + ", ".join(f"{name} ({kib} KiB)" for kib, name in sizes[:3]),
        )


def _differing_fields(forecast: Forecast, causes: Sequence[Cause], secrets: Redactor) -> list[str]:
    """Names the fields that differ, each with its live value. The server often names no more than `spec`."""
    live, found = forecast.live, []
    wanted = [
        change
        for change in diff_objects(live.ref, live.body, forecast.document.body, secrets)
        if change.action != "remove" and (change.hidden or not is_contained(change.after, change.before))
    ]
    for cause in causes:
        free = tuple(f"{cause.field}.{name}" for name in re.findall(r"'(\w+)'", cause.message))  # "other than 'x'"
        below = (
            each for each in wanted if f"{each.key}.".startswith(f"{cause.field}.") and not each.key.startswith(free)
        )
        found += [_with_live_value(change) for change in below] or [cause.field]
    return list(dict.fromkeys(found))


def _with_live_value(change: Change) -> str:
    if change.hidden:
        return change.key
    return f"{change.key} ({'unset' if change.before is None else str(change.before)[:80]})"


def recreate_remedy(ref: Ref) -> str:
    if holds_data(ref):
        return "or give the chart's object another name, and copy the data over"
    return "or have it deleted, for Helm to create anew: --recreate"


def _reasons(ref: Ref, causes: Sequence[Cause], secrets: Redactor) -> str:
    """Joins the server's reasons, less the structures that it repeats in them, and for a Secret less any value."""
    texts = []
    for cause in causes:
        text = secrets.redact(_VALUE_IN_MESSAGE.sub("", cause.message))
        text = _ANY_VALUE_IN_MESSAGE.sub(MASK, text) if ref.is_secret and cause.field != "type" else masked(text)
        # An apply lists its faults below its first line. Any other message has a diff of values there.
        text = " ".join(text.split()) if text.partition("\n")[0].endswith("errors:") else text.partition("\n")[0]
        texts.append(f"{cause.field}: {text}".removeprefix(": ")[:_LONGEST_REASON])
    return listed(list(dict.fromkeys(texts)), 4)


def conflict_finding(conflicts: Sequence[Conflict], *, is_crd_file: bool = False, keys_only: bool = False) -> Finding:
    fields = listed(list(dict.fromkeys(f"{conflict.key} (by {conflict.manager})" for conflict in conflicts)))
    return blocker(
        Code.FIELD_CONFLICT,
        f"Helm 4 would stop with a conflict, since another manager has set {fields}",
        "to hand over the fields of former deployers, leave out --keys-only" if keys_only else "",
        "to leave the CRD as it is: --skip-crds"
        if is_crd_file
        else "to let that manager have it, leave the field out of the chart",
        "to overwrite it: deploy with --force-conflicts, or with --server-side=false",
    )
