"""What is wrong around workloads whose pods are ready: what the next pod would lack, and requests that reach no pod."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from helm_adopt.doctor.report import Diagnosis
from helm_adopt.doctor.way_back import rollback_remedy, way_back
from helm_adopt.kube.cluster import Lookup
from helm_adopt.kube.discovery import PODS
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.kinds import CLAIM, SERVICE
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.references import backends_of, selects, unknown_ports
from helm_adopt.model.refs import Ref
from helm_adopt.model.uses import needs_of
from helm_adopt.model.workloads import claim_templates_of, ordinals_of, pod_labels_of, replicas_of
from helm_adopt.rules.remedies import resume_rollout
from helm_adopt.session import Session


def with_wiring(session: Session, diagnoses: Sequence[Diagnosis], members: Sequence[LiveObject]) -> list[Diagnosis]:
    cluster, live = session.cluster, {each.ref: each for each in members}
    running = {
        ref for ref, each in live.items() if each.at("status", "readyReplicas") or each.at("status", "numberReady")
    }
    in_releases = {ref for diagnosis in diagnoses for ref in diagnosis.members}
    served = (ref for each in diagnoses if running.intersection(each.members) for ref in each.members)
    whole = cluster.get_many(ref for ref in served if ref.kind in {"Service", "Ingress", "HTTPRoute"}).found
    whole |= {ref: live[ref] for ref in running & in_releases}
    needs = {ref: _needs(each) - in_releases for ref, each in whole.items()}
    outside = cluster.get_many({need for each in needs.values() for need in each}, metadata_only=True)
    live |= whole
    wiring = (_Wiring(session, each, live, needs, outside) for each in diagnoses)
    return [each.diagnosis.with_findings(list(each.findings())) for each in wiring]


def _needs(live: LiveObject) -> set[Ref]:
    starts, ordinals = claim_templates_of(live.body), ordinals_of(live.body)
    claims = (Ref(*CLAIM, live.ref.namespace, f"{start}-{number}") for start in starts for number in ordinals)
    return {*needs_of(live.ref, live.body), *backends_of(live.ref, live.body), *claims}


@dataclass(frozen=True)
class _Wiring:
    session: Session
    diagnosis: Diagnosis
    live: Mapping[Ref, LiveObject]
    needs: Mapping[Ref, set[Ref]]  # of each object to check, as far as no release has them
    outside: Lookup  # those needs

    def findings(self) -> Iterator[Finding]:
        for live in (self.live[ref] for ref in self.diagnosis.members if ref in self.needs):
            yield from self._of_needs(live)
            yield from self._of_service(live) if live.ref.group_kind == SERVICE else ()
            if live.at("spec", "paused") and (live.at("status", "updatedReplicas") or 0) < replicas_of(live.body):
                message = f"{live.ref} is paused, so its pods still run an earlier template"
                yield warning(
                    Code.POD_NOT_REPLACED, message, resume_rollout(live.ref, self.session.commands), ref=live.ref
                )

    def _of_needs(self, live: LiveObject) -> Iterator[Finding]:
        ref, named = live.ref, needs_of(live.ref, live.body)
        for need in sorted(self.needs[ref]):
            if need in self.outside.found and self.outside.found[need].is_terminating and need.group_kind == CLAIM:
                message = f"{need} is being deleted, and goes with its data once the pod of {ref} stops"
                describe = self.session.commands.kubectl("describe", str(need), namespace=need.namespace)
                ways = (
                    "copy its data now, or set its volume's reclaim policy to Retain",
                    f"to see its volume: {describe}",
                )
                yield warning(Code.TERMINATING, message, *ways, ref=need)
            elif self.outside.is_gone(need) and need.group_kind == SERVICE:
                yield self._no_endpoints(
                    ref, f"sends requests to {need}, which does not exist", "create it, or correct its name"
                )
            elif self.outside.is_gone(need) and need in named:
                message = f"{ref} needs {need}, which does not exist, so its next pod will not start"
                yield warning(Code.POD_CANNOT_START, message, f"create {need} again", ref=ref)

    def _of_service(self, service: LiveObject) -> Iterator[Finding]:
        """Warns of a Service that reaches no pod. The pods decide, since a webhook may add labels and ports to them."""
        selector, ports = service.at("spec", "selector") or {}, service.at("spec", "ports") or ()
        members = (self.live[ref] for ref in self.diagnosis.members if ref in self.live)
        own = [each for each in members if selects({"matchLabels": selector}, pod_labels_of(each.body))]

        def unknown(workloads: Sequence[LiveObject]) -> list[str]:
            names = unknown_ports(service.body, (each.body for each in workloads))
            return sorted(names) if all(each.get("targetPort") in names for each in ports) else []

        if not selector or (own and not unknown(own)):
            return
        labels = ",".join(f"{key}={value}" for key, value in selector.items())
        with suppress(ApiError):
            pods = list(self.session.cluster.list_objects(PODS, service.ref.namespace, labels))
            why = "" if pods else f"selects no pod, since none has the labels {labels}"
            if names := unknown(pods or own):
                why = f"sends requests to the port named {listed(names)}, which its pods do not have"
            if why:
                remedy = "make its selector and its ports agree with those of the pods"
                yield self._no_endpoints(service.ref, why, remedy, *(each.ref for each in own))

    def _no_endpoints(self, ref: Ref, why: str, remedy: str, *workloads: Ref) -> Finding:
        history = self.session.store.history(self.diagnosis.release)
        ways = filter(None, (way_back(history, each) for each in (ref, *workloads)))
        back = rollback_remedy(max(ways, key=lambda each: each.revision, default=None), self.session.commands)
        return warning(Code.NO_ENDPOINTS, f"{ref} {why}", remedy, back, ref=ref)
