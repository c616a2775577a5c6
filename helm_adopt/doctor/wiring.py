"""What is wrong around workloads whose pods are ready: a Secret that the next pod lacks, a Service with no pod."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from helm_adopt.doctor.report import Diagnosis
from helm_adopt.kube.discovery import PODS
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.kinds import SERVICE
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref
from helm_adopt.model.uses import needs_of
from helm_adopt.model.workloads import pod_labels_of
from helm_adopt.session import Session


def with_wiring(session: Session, diagnoses: Sequence[Diagnosis], members: Sequence[LiveObject]) -> list[Diagnosis]:
    cluster, live = session.cluster, {each.ref: each for each in members}
    running = {
        ref for ref, each in live.items() if each.at("status", "readyReplicas") or each.at("status", "numberReady")
    }
    listed = {ref for diagnosis in diagnoses for ref in diagnosis.members}
    needs = {ref: needs_of(ref, live[ref].body).keys() - listed for ref in running & listed}
    outside = cluster.get_many({need for each in needs.values() for need in each}, metadata_only=True)
    served = (ref for each in diagnoses if running.intersection(each.members) for ref in each.members)
    services = cluster.get_many(ref for ref in served if ref.group_kind == SERVICE).found

    def findings(refs: Sequence[Ref]) -> Iterator[Finding]:
        for ref in refs:
            for need in filter(outside.is_gone, needs.get(ref, ())):
                message = f"{ref} needs {need}, which does not exist, so its next pod will not start"
                yield warning(Code.POD_CANNOT_START, message, f"create {need} again", ref=ref)
            selector = (services[ref].at("spec", "selector") if ref in services else None) or {}
            templates = (pod_labels_of(live[each].body) for each in refs if each in live)
            if selector and not any(selector.items() <= labels.items() for labels in templates):
                labels = ",".join(f"{key}={value}" for key, value in selector.items())
                with suppress(ApiError):
                    if not any(cluster.list_objects(PODS, ref.namespace, labels, metadata_only=True)):
                        message = f"{ref} selects no pod, since none has the labels {labels}"
                        yield warning(
                            Code.NO_ENDPOINTS, message, "make its selector and the pods' labels agree", ref=ref
                        )

    return [each.with_findings(list(findings(each.members))) for each in diagnoses]
