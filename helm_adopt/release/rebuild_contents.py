"""What goes into a rebuilt record: the live objects' fields, or what a chart renders."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from helm_adopt.authorship.chart_fields import DeployedFields, helms_api_version, helms_part
from helm_adopt.go_yaml.dump import dump_yaml
from helm_adopt.helm.binary import Helm
from helm_adopt.helm.given_values import held_values, reuses_values, values_of_flags
from helm_adopt.helm.manifests import read_manifest, rewrite_manifest
from helm_adopt.helm.records.mask import RecordMask
from helm_adopt.helm.render import Chart, render_record
from helm_adopt.kube.cluster import Cluster
from helm_adopt.model.commands import counted, listed, object_words
from helm_adopt.model.findings import Code, Finding, blocker, note, warning
from helm_adopt.model.keys import has_keys, named_release
from helm_adopt.model.objects import LiveObject, merged
from helm_adopt.model.plan import Entry
from helm_adopt.model.refs import Json, Ref, Release
from helm_adopt.model.secrets import replaced_keys, stored_data
from helm_adopt.release.rebuild_drift import drift
from helm_adopt.session import Session

# A rollback creates missing objects in the manifest's order, and others depend on these.
_CREATED_FIRST = ("Namespace", "CustomResourceDefinition", "ServiceAccount", "Secret", "ConfigMap")


_CHART_LABEL = re.compile(r"(.+?)-(v?\d+\.\d+\.\d+.*)")


@dataclass(frozen=True)
class Contents:
    payload: Json = field(repr=False)  # without its name, revision and status
    refs: Sequence[Ref]
    findings: Sequence[Finding] = ()
    drift: Sequence[Entry] = ()
    has_earlier_values: bool = True


def from_live_objects(session: Session, release: Release, keyed: Sequence[LiveObject]) -> Contents:
    recovered = read_deployed_fields(session.cluster, release, keyed)
    objects = [each.live for each in recovered]
    findings = []
    if doubts := [f"{each.live.ref}: {each.doubt}" for each in recovered if each.doubt]:
        with_chart = session.commands.adopt("release", "rebuild", release.name, "CHART", namespace=release.namespace)
        finding = blocker(
            Code.PARTIAL_RECORD,
            "\n".join([f"cannot tell what the chart rendered for {counted(len(doubts), 'object')}:", *doubts]),
            f"with the chart, and the -f and --set of the last deploy: {with_chart}",
            f"if those values are lost too: {session.commands.values(release)}",
            "without the chart, the record holds these objects as they are now, and the next upgrade may remove "
            "each field or key that the chart does not render",
            accept="to store them as they are",
        )
        findings.append(replace(finding, lost=tuple(each.live.ref for each in recovered if each.doubt)))
    payload = {"chart": {"metadata": chart_metadata(release, objects)}, "manifest": manifest_of(recovered)}
    return Contents(payload, [live.ref for live in objects], findings)


def from_chart(session: Session, release: Release, keyed: Sequence[LiveObject], chart: Chart, values: Json) -> Contents:
    """Builds a record's contents from a chart, and compares them with what runs.

    `values` are those of an earlier revision. As in an upgrade, they count unless the flags give others.
    """
    # With no storage, Helm neither trips over a corrupt record nor finds the name in use.
    no_storage = {"HELM_DRIVER": "memory", "HELM_MEMORY_DRIVER_DATA": os.devnull}
    helm = Helm(session.settings, {**session.environ, **no_storage}, session.debug)
    flags = helm.with_pipes_held(chart.flags)
    is_reusing = bool(values) and reuses_values(flags, gives_values=bool(values_of_flags(helm, flags)))
    payload = render_record(
        helm, release, replace(chart, flags=held_values(helm, values if is_reusing else None) + flags)
    )

    manifest = payload.get("manifest") or ""
    resolved = session.cluster.discovery.resolve(
        read_manifest(manifest, "the rendered chart", bare=True), release.namespace
    )
    rendered = {ref: document.body for ref, document in resolved.complete().items()}
    live_refs = {document.ref: ref for ref, document in resolved.found.items()}
    found = session.cluster.get_many(rendered).all_readable()
    ours = {ref: live for ref, live in found.items() if has_keys(live, release)}
    foreign = {ref: live for ref, live in found.items() if ref not in ours}
    replaced = {
        ref: {key: live.at("data", key) for key in _replaced_keys(live, rendered[ref])} for ref, live in ours.items()
    }
    dropped = {ref: _live_values_dropped(rendered[ref], live) for ref, live in ours.items()}
    kept_values = {ref: kept for ref in ours if (kept := replaced[ref] | dropped[ref])}

    def as_stored(body: Json) -> Json | None:
        ref = live_refs.get(Ref.of_object(body))
        return None if ref in foreign else _with_values(body, kept_values[ref]) if ref in kept_values else body

    payload = {**payload, "manifest": rewrite_manifest(manifest, as_stored)}
    findings = [] if ours else [_wrong_chart(session, release)]
    findings += (_secret_change(ref, keys) for ref, keys in replaced.items() if keys)
    findings += (_secret_loss(ref, keys) for ref, keys in dropped.items() if keys)
    findings += (_not_ours(session, release, live) for live in foreign.values())
    if absent := [str(ref) for ref in dict.fromkeys((*rendered, *resolved.unserved)) if ref not in found]:
        findings.append(
            note(
                Code.PARTIAL_RECORD,
                f"the chart renders objects that do not exist, and the next upgrade creates them: {listed(absent)}",
            )
        )
    if unlisted := [live.ref.located for live in keyed if live.uid not in {each.uid for each in ours.values()}]:
        message = f"the release's ownership metadata is also on {listed(unlisted, 20)}, which the chart does not render"
        findings.append(
            warning(
                Code.NOT_IN_CHART,
                message,
                "Helm will ignore those objects. Check that the chart and the values are those of the last deploy.",
            )
        )
    secrets = RecordMask(
        [payload, {"manifest": json.dumps([each.body for each in ours.values() if each.ref.is_secret])}]
    ).redactor
    drifts = session.cluster.map(
        lambda ref: drift(session, release, ours[ref], rendered[ref], secrets), ours, "comparing"
    )
    return Contents(
        payload, [ref for ref in rendered if ref not in foreign], findings, list(filter(None, drifts)), is_reusing
    )


def _live_values_dropped(body: Json, live: LiveObject) -> dict[str, str]:
    """Returns the live values of a Secret that Helm has set and the chart does not render."""
    if not live.ref.is_secret:
        return {}
    rendered = {**(body.get("data") or {}), **(body.get("stringData") or {})}
    return {key: value for key, value in (helms_part(live, live.body).get("data") or {}).items() if key not in rendered}


def _with_values(secret: Json, values: dict[str, str]) -> Json:
    plain = {"stringData": dict.fromkeys(values)} if secret.get("stringData") else {}
    result: Json = merged(secret, {"data": values, **plain})
    return result


def _replaced_keys(live: LiveObject, rendered: Json) -> list[str]:
    data = {**(live.at("data") or {}), **stored_data(rendered)}
    return replaced_keys(live.body, {"data": data}) if live.ref.is_secret else []


def _secret_change(ref: Ref, values: dict[str, str]) -> Finding:
    return blocker(
        Code.SECRET_CHANGE,
        f"the chart renders another value than the live one for {listed(sorted(values))} in {ref}, "
        "and an upgrade with these values would replace it",
        "Pass the values of the last deploy, with -f or --set.",
        accept="To store the live value, if the chart generates a new one on each deploy",
        ref=ref,
    )


def _secret_loss(ref: Ref, values: dict[str, str]) -> Finding:
    return blocker(
        Code.SECRET_CHANGE,
        f"Helm has set {listed(sorted(values))} in {ref}, which the chart does not render with these values. "
        "An upgrade with them would erase that",
        "Pass the values of the last deploy, with -f or --set.",
        accept="To store the live value, so that a rollback to this revision brings it back",
        ref=ref,
    )


def _wrong_chart(session: Session, release: Release) -> Finding:
    return blocker(
        Code.PARTIAL_RECORD,
        f"the chart renders none of the objects that carry the ownership metadata of {release.located}",
        "Pass the chart, the --version and the values of the last deploy; or no chart, to go by the live objects.",
        f"To find the values: {session.commands.values(release)}",
    )


def _not_ours(session: Session, release: Release, live: LiveObject) -> Finding:
    """Warns of a rendered object that is left out of the record for lack of the release's ownership metadata.

    Listed in the record, it would escape Helm's ownership check, and an uninstall would delete it.
    """
    other = named_release(live, release.namespace)
    why = (
        f"its ownership metadata names {other.located}"
        if other and other != release
        else "it lacks the release's ownership metadata"
    )
    adopt = session.commands.objects(release.name, *object_words(live.ref, release), namespace=release.namespace)
    message = f"{live.ref.located} is left out of the record, since {why}. Helm will refuse it at the next upgrade"
    return warning(Code.PARTIAL_RECORD, message, f"to adopt it: {adopt}")


def chart_metadata(release: Release, objects: Sequence[LiveObject]) -> Json:
    """Reads a chart's name and version from the conventional labels. A subchart has its own, so the commonest wins."""
    labels = (live.labels.get("helm.sh/chart") or live.labels.get("chart", "") for live in objects)
    versions = (live.labels.get("app.kubernetes.io/version", "") for live in objects)
    for (label, app_version), _ in Counter(zip(labels, versions, strict=True)).most_common():
        if match := _CHART_LABEL.fullmatch(label):
            version = match[2].replace("_", "+")  # a label cannot hold a plus
            return {"apiVersion": "v2", "name": match[1], "version": version, "appVersion": app_version}
    return {"apiVersion": "v2", "name": release.name, "version": "0.0.0"}


def read_deployed_fields(cluster: Cluster, release: Release, objects: Sequence[LiveObject]) -> list[DeployedFields]:
    """Reads each object whole, in the API version that Helm wrote, and returns them in the order to create them."""
    as_written = (Ref.of(helms_api_version(live), live.ref.kind, live.ref.namespace, live.ref.name) for live in objects)
    refs = [
        ref if cluster.discovery.served(ref.api_version, ref.kind) else live.ref
        for ref, live in zip(as_written, objects, strict=True)
    ]
    found = cluster.get_many(refs).all_readable().values()
    ordered = sorted(found, key=lambda live: ((*_CREATED_FIRST, live.ref.kind).index(live.ref.kind), live.ref))
    return [DeployedFields(live, release) for live in ordered]


def manifest_of(objects: Iterable[DeployedFields]) -> str:
    return "".join(f"---\n# Source: rebuilt/{each.live.ref}\n{dump_yaml(each.body)}" for each in objects)
