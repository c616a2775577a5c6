"""Where a rendered object is not what runs. The server's dry run knows the defaults and the spellings."""

from __future__ import annotations

from typing import Any

from helm_adopt.authorship.chart_fields import helms_part
from helm_adopt.forecast.predict import predict
from helm_adopt.helm.manifests import Document
from helm_adopt.helm.patches import Method
from helm_adopt.model.changes import Change, diff_objects, dotted
from helm_adopt.model.commands import listed
from helm_adopt.model.diff import differences
from helm_adopt.model.findings import Code, Finding, blocker, warning
from helm_adopt.model.objects import LiveObject, merged
from helm_adopt.model.plan import Entry, Outcome, Preview
from helm_adopt.model.refs import Json, Release
from helm_adopt.model.secrets import Redactor
from helm_adopt.session import Session

_SERVERS_OWN: Json = {
    "status": None,
    "metadata": {
        "namespace": None,
        "creationTimestamp": None,
        "annotations": {"deprecated.daemonset.template.generation": None},
    },
}
_SECRET_DATA = dict.fromkeys(("data", "stringData"))


def drift(session: Session, release: Release, live: LiveObject, rendered: Json, secrets: Redactor) -> Entry | None:
    """Tries the rendered object in the place of all that Helm has set. A default that is taken away comes back.

    A Secret's data is left to the caller.
    """
    ref = live.ref

    def compared(body: Json) -> Json:
        result: Json = merged(body, {**_SERVERS_OWN, **(_SECRET_DATA if ref.is_secret else {})})
        return result

    before = compared(live.body)
    helms = _without_empty_maps(helms_part(live, before))
    document = Document(compared(rendered))
    seen = predict(session.cluster, live, document, Method.CLIENT_SIDE, release=release, previous=helms)
    if seen.result is None:
        fields = listed([cause.field for cause in seen.rejections if cause.field])
        cause = secrets.redact(seen.objection)[:300]
        why = f"the server refuses what the chart renders for {fields}" if fields else cause
        return Entry(ref, Outcome.UNCHANGED, (warning(Code.UNVERIFIED, f"could not compare it with the chart: {why}"),))
    after = compared(seen.result)
    # The live side is what the lost values rendered, and nothing tells which of those are secret.
    changes = tuple(Change(each.action, each.part, each.key, hidden=True) for each in diff_objects(ref, before, after))
    if not changes:
        return None
    lost = [
        dotted(path) for path, _, new in differences(helms, _without_empty_maps(helms_part(live, after))) if new is None
    ]
    return Entry(ref, Outcome.UNCHANGED, (_verdict(lost, session.commands.values(release)),), preview=Preview(changes))


def _verdict(lost: list[str], find_values: str) -> Finding:
    remedy = f"To find the values of what runs: {find_values}"
    if not lost:
        return warning(
            Code.PARTIAL_RECORD,
            "the chart and values render it differently from what is running, and the "
            "record will hold what they render",
            remedy,
        )
    return blocker(
        Code.PARTIAL_RECORD,
        f"Helm has set {listed(lost, 8)}, which the chart does not render with these values. "
        "An upgrade, or a rollback to this revision, could erase that",
        "Pass the chart, the --version and the values of the last deploy.",
        remedy,
        accept="If those fields are not needed",
    )


def _without_empty_maps(value: Any) -> Any:
    """Drops empty maps, since removing a map in which Helm has nothing would take others' fields with it."""
    if isinstance(value, list):
        return [_without_empty_maps(item) for item in value]
    if isinstance(value, dict):
        return {key: rest for key, child in value.items() if (rest := _without_empty_maps(child)) != {}}
    return value
