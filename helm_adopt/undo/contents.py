"""`undo RUN KIND/NAME`: puts back what a run has saved of some objects, and nothing else."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from helm_adopt.engine.inverse import invert
from helm_adopt.engine.runs import Run
from helm_adopt.kube.cluster import Cluster
from helm_adopt.kube.discovery import Discovery
from helm_adopt.kube.references import resolve_references
from helm_adopt.model.commands import listed
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.objects import LiveObject, contents_of
from helm_adopt.model.plan import Entry, Outcome, Plan
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.steps import Delete, Patch, edits_between


def plan_putting_back(cluster: Cluster, saved: Sequence[LiveObject]) -> Plan:
    """Plans giving objects their saved contents. Their labels and annotations stay, and with them their release."""
    found = cluster.get_many(live.ref for live in saved).all_readable()
    gone = invert([tuple(Delete(live) for live in saved if live.ref not in found)], {})
    pairs = [(found[live.ref], live) for live in saved if live.ref in found]
    patches = tuple(
        Patch.of(now, edits) for now, then in pairs if (edits := list(edits_between(_contents(now), _contents(then))))
    )
    patched = {patch.ref for patch in patches}
    entries = tuple(Entry(now.ref, Outcome.RESTORE if now.ref in patched else Outcome.UNCHANGED) for now, _ in pairs)
    return Plan("undo", entries=entries, stages=(patches,) if patches else ()).after(gone)


def named_in(run: Run, refs: Collection[Ref], words: Sequence[str], discovery: Discovery) -> list[Ref]:
    """Returns the objects of a run that the words name, in whichever namespace the run had them."""
    chosen = []
    for wanted in resolve_references(discovery, words, ""):
        fitting = [ref for ref in refs if (ref.group_kind, ref.name) == (wanted.group_kind, wanted.name)]
        if not fitting:
            has = listed([str(ref) for ref in refs], 10) or "no object"
            raise AdoptError(f"run {run.id} has neither changed nor saved {wanted}", f"It has {has}.")
        chosen += fitting
    return chosen


def _contents(live: LiveObject) -> Json:
    body = {key: value for key, value in contents_of(live.body).items() if key != "metadata"}
    return {"data": {}, **body} if live.ref.is_secret else body
