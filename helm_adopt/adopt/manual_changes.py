"""Manual changes, such as `kubectl scale`, that an adoption without a chart leaves for the next deploy to undo."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from helm_adopt.forecast.hot_fixes import Setting, changed_by_others, differing, writers_of
from helm_adopt.helm.records.record import Record, passwords_of
from helm_adopt.model.commands import listed
from helm_adopt.model.field_sets import field_set, outside
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import Redactor, values_in
from helm_adopt.session import Session


def manual_change_findings(
    session: Session, dropped: dict[Ref, list[Json]], records: Sequence[Record]
) -> Iterator[Finding]:
    """Warns of each object that loses these managers. What the next deploy sets is taken from the stored manifests."""
    bodies = (each.body for record in records for each in record.documents if each.ref.is_secret)
    secrets = Redactor([*passwords_of(records), *(list(values_in(body)) for body in bodies)])
    for ref, live in session.cluster.get_many(dropped).found.items():
        stored = next(filter(None, (record.document_of(ref) for record in records)), None)
        changed = changed_by_others(live, stored.body) if stored else ()
        settings = [each for each in changed if each.then is not None] if stored else _set_by(live, dropped[ref])
        if settings := [each for each in settings if any(entry in dropped[ref] for entry in each.writers)]:
            fields = listed([each.spelled(ref, secrets) for each in settings], 12)
            yield warning(
                Code.SETTING_LOST,
                "the next deploy undoes changes by "
                f"{listed(writers_of(settings))}{'' if stored else ', if the chart sets them'}: {fields}",
                "to keep them, first put them into the chart's values",
                "" if stored else "to see what it will set: --chart CHART",
                ref=ref,
            )


def _set_by(live: LiveObject, entries: list[Json]) -> list[Setting]:
    return [each for each in differing(live, outside(live.body, field_set(entries))) if each.path[0] != "metadata"]
