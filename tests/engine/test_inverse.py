"""Undo after any plan, cut off anywhere, is the identity. The cluster here is a dict."""

import json

from hypothesis import given
from hypothesis import strategies as st

from helm_adopt.engine.inverse import invert
from helm_adopt.engine.step_codec import decode_step, encode_step
from helm_adopt.model.managers import handed_over
from helm_adopt.model.objects import LiveObject, contents_of
from helm_adopt.model.refs import Ref
from helm_adopt.model.steps import Create, Delete, Patch, edited, edits_between

REFS = [Ref("", "ConfigMap", "ns", name) for name in "abc"]
MAPS = st.dictionaries(st.sampled_from("xyz"), st.sampled_from("12"), min_size=1)


@st.composite
def bodies(draw, ref):
    data = draw(MAPS)
    managers = [
        {
            "manager": name,
            "operation": "Update",
            "apiVersion": "v1",
            "fieldsV1": {"f:other": {".": {}, f"f:{name}": {}}},
        }
        for name in draw(st.sets(st.sampled_from(["kubectl", "operator"])).map(sorted))
    ]
    metadata = {"name": ref.name, "namespace": "ns", "labels": draw(MAPS), "managedFields": managers}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def stored(ref, body, uid):
    return LiveObject(ref, {**body, "metadata": {**body["metadata"], "uid": uid}})


def carry_out(cluster, steps):
    cluster = dict(cluster)
    for step in steps:
        if isinstance(step, Patch):
            cluster[step.ref] = edited(cluster[step.ref], step)
        elif isinstance(step, Create):
            assert step.ref not in cluster
            cluster[step.ref] = stored(step.ref, step.body, "created")
        elif isinstance(step, Delete):
            del cluster[step.ref]
    return cluster


@st.composite
def runs(draw):
    start = {ref: stored(ref, draw(bodies(ref)), "first") for ref in REFS if draw(st.booleans())}
    steps = []
    for ref in draw(st.permutations(REFS)):
        if ref not in start:
            steps.append(Create(ref, draw(bodies(ref))))
            continue
        live = start[ref]
        for part in draw(st.lists(st.sampled_from(["labels", "data"]), unique=True)):
            path = ("metadata", "labels") if part == "labels" else ("data",)
            managers = handed_over(live.managed_fields, lambda entry: entry["manager"] == "kubectl", "v1")
            edits = edits_between(live.at(*path), draw(MAPS), path)
            steps.append(Patch.of(live, edits, managers_after=draw(st.sampled_from([None, managers]))))
            live = edited(live, steps[-1])
        if draw(st.booleans()):
            steps.append(Delete(live))
    return start, steps, draw(st.integers(0, len(steps)))


def visible(cluster):
    return {
        ref: (contents_of(live.body), sorted(live.managed_fields, key=lambda entry: entry["manager"]))
        for ref, live in cluster.items()
    }


@given(runs())
def test_undo_restores_the_start_wherever_the_run_was_cut_off(run):
    start, steps, written = run
    cluster = carry_out(start, steps[:written])
    journalled = [(decode_step(json.loads(json.dumps(encode_step(step)))),) for step in steps]

    undo = invert(journalled, cluster)

    assert not any(entry.is_blocked for entry in undo.entries)
    restored = carry_out(cluster, undo.steps())
    assert visible(restored) == visible(start)
    assert not invert(journalled, restored).writes
