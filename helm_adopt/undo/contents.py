"""`undo RUN KIND/NAME`: puts back what a run has saved of some objects, and nothing else."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from helm_adopt.engine.inverse import invert
from helm_adopt.engine.runs import Run
from helm_adopt.kube.cluster import Cluster
from helm_adopt.kube.discovery import Discovery
from helm_adopt.kube.references import resolve_references
from helm_adopt.model.commands import listed
from helm_adopt.model.diff import value_along, with_value_along
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.objects import LiveObject, contents_of
from helm_adopt.model.plan import Entry, Outcome, Plan, Saved
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.steps import Delete, Edit, Patch, edits_between
from helm_adopt.model.workloads import with_names_of


def plan_putting_back(cluster: Cluster, saved: Sequence[Saved]) -> Plan:
    """Plans giving objects their saved fields or, without any, all their contents but labels and annotations."""
    found = cluster.get_many(each.live.ref for each in saved).all_readable()
    gone = invert([tuple(Delete(each.live) for each in saved if each.live.ref not in found)], {})
    pairs = [(found[each.live.ref], each) for each in saved if each.live.ref in found]
    patches = tuple(Patch.of(now, edits) for now, then in pairs if (edits := list(_edits(now, then))))
    patched = {patch.ref for patch in patches}
    entries = tuple(Entry(now.ref, Outcome.RESTORE if now.ref in patched else Outcome.UNCHANGED) for now, _ in pairs)
    return Plan("undo", entries=entries, stages=(patches,)).after(gone)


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


def _edits(now: LiveObject, then: Saved) -> Iterator[Edit]:
    if not then.fields:
        return edits_between(_contents(now), _contents(then.live))
    body = with_names_of(contents_of(now.body), then.live.body)
    for path in then.fields:
        body = with_value_along(body, path, value_along(then.live.body, path))
    return edits_between(contents_of(now.body), with_names_of(body, now.body))


def _contents(live: LiveObject) -> Json:
    body = {key: value for key, value in contents_of(live.body).items() if key != "metadata"}
    return {"data": {}, **body} if live.ref.is_secret else body
