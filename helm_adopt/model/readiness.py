"""Whether a workload or a claim is ready, and what its pods and events give as the reason."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from helm_adopt.model.keys import HOOK, MOVED
from helm_adopt.model.kinds import CLAIM, JOB, POD, SERVICE
from helm_adopt.model.objects import LiveObject, value_at
from helm_adopt.model.references import selects
from helm_adopt.model.refs import Json
from helm_adopt.model.times import parse_time

RUNNING_KINDS = frozenset(
    {("apps", kind) for kind in ("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")} | {CLAIM, POD, JOB}
)
AWAITED_KINDS = RUNNING_KINDS | {SERVICE}
_STARTING = frozenset({"ContainerCreating", "PodInitializing"})
_WAITS_FOR_A_POD = frozenset({"WaitForFirstConsumer", "WaitForPodScheduled"})
_SECONDS_TO_START = 600  # a Deployment's default deadline
POD_REVISION = "controller-revision-hash"


@dataclass(frozen=True)
class Evidence:
    """The objects of one namespace. `listing` takes a kind, and gives None where that cannot be listed."""

    listing: Callable[[str], Sequence[LiveObject] | None]
    now: float

    def of(self, kind: str) -> Sequence[LiveObject]:
        return self.listing(kind) or ()

    def is_recent(self, time: object) -> bool:
        moment = parse_time(time)
        return moment is not None and self.now - moment.timestamp() < _SECONDS_TO_START


@dataclass(frozen=True)
class Reason:
    text: str = ""  # our words
    quote: str = ""  # the cluster's, which may hold a secret
    pod: str = ""
    command: tuple[str, ...] = ()  # the arguments of kubectl that show more, or that cure it
    is_fault: bool = True  # else nothing is known to be wrong
    is_under_way: bool = False
    is_cure: bool = False


def unready_state(live: LiveObject, *, is_hook: bool = False) -> str:
    """Returns how the object falls short, as in `has 0 of 2 replicas ready`. Empty for one that is ready."""
    kind, status = "" if live.ref.is_custom else live.ref.kind, live.at("status") or {}
    if kind == "Job":
        if failed := _condition(live, "Failed", "True"):
            return f"failed ({failed.get('reason')})"
        return "" if _condition(live, "Complete", "True") or live.at("spec", "suspend") else "has not finished"
    if kind == "Pod":
        is_hook = is_hook or HOOK in live.annotations
        if status.get("phase") == "Succeeded" or (not is_hook and _condition(live, "Ready", "True")):
            return ""
        return "failed" if status.get("phase") == "Failed" else "has not finished" if is_hook else "is not ready"
    if kind == "PersistentVolumeClaim":
        return "" if status.get("phase") == "Bound" else "is not bound to a volume"
    if kind == "Service":
        is_waiting = live.at("spec", "type") == "LoadBalancer" and not live.at("status", "loadBalancer", "ingress")
        return "has no address from a load balancer" if is_waiting and not live.at("spec", "externalIPs") else ""
    if live.ref.group_kind in AWAITED_KINDS:
        return _replica_state(live, status)
    return "is not ready" if _condition(live, "Ready", "False") or _condition(live, "Ready", "Unknown") else ""


def _replica_state(live: LiveObject, status: Json) -> str:
    if live.ref.kind == "DaemonSet":
        wanted, ready = status.get("desiredNumberScheduled", 0), status.get("numberReady", 0)
        updated = status.get("updatedNumberScheduled", 0)
    else:
        wanted, ready = live.at("spec", "replicas") or 0, status.get("readyReplicas", 0)
        updated = wanted if live.ref.kind == "ReplicaSet" else status.get("updatedReplicas", 0)
    if live.at("spec", "replicas") == 0:
        return ""
    if ready < wanted:
        return f"has {ready} of {wanted} replicas ready"
    if status.get("observedGeneration", 0) < live.metadata.get("generation", 0):
        return "has a change that its controller has not seen"
    strategy = live.at("spec", "updateStrategy") or {}
    is_held = strategy.get("type") == "OnDelete" or partition_of(live) or live.at("spec", "paused")
    # The old replicas of a Deployment stay, and are ready, for as long as the new ones are not.
    is_rolling = (updated < wanted and not is_held) or status.get("unavailableReplicas")
    return "has not finished its rollout" if is_rolling else ""


def partition_of(live: LiveObject) -> int:
    return int(live.at("spec", "updateStrategy", "rollingUpdate", "partition") or 0)


def is_unseen(live: LiveObject) -> bool:
    """Whether the status is no more than the API server gives a new object, so that it shows no problem."""
    status = live.at("status") or {}
    if live.ref.kind in {"Pod", "PersistentVolumeClaim"}:
        return status.get("phase", "Pending") == "Pending" and not status.get("conditions")
    return not any(status.values()) and live.ref.kind != "Service"


def match_labels(live: LiveObject) -> Json | None:
    """Returns the labels that all pods of a workload have. None for any other object."""
    is_workload = live.ref.group in {"apps", "batch"}
    return (live.at("spec", "selector", "matchLabels") or {}) if is_workload else None


def _belongs(part: LiveObject, workload: LiveObject) -> bool:
    """Whether a pod or a ReplicaSet is this workload's. A hook's pod often has the labels of a Deployment's."""
    owner = next((each for each in part.owner_references if each.get("controller")), None)
    if owner is None:
        return selects(workload.at("spec", "selector"), part.labels)
    kind, name = workload.ref.kind, workload.ref.name
    if (kind, part.ref.kind) == ("Deployment", "Pod"):
        kind, name = "ReplicaSet", f"{name}-{part.labels.get('pod-template-hash')}"
    return (owner.get("kind"), owner.get("name")) == (kind, name)


def ready_pods(live: LiveObject, evidence: Evidence) -> tuple[LiveObject, ...]:
    pods = evidence.of("Pod") if live.at("status", "readyReplicas") else ()
    return tuple(each for each in pods if _belongs(each, live) and not unready_state(each))


def why_unready(live: LiveObject, evidence: Evidence) -> Reason:
    """Returns the most telling reason: that of a pod with a problem, else the object's own."""
    if live.ref.group_kind == POD:
        return _pod_reason(live, evidence)
    if live.ref.group_kind == CLAIM:
        return _claim_reason(live, evidence)
    if match_labels(live) is None:
        own = (_condition(live, "Ready", "False") or {}).get("message") or _last_warning([live], evidence)
        return Reason(quote=str(own), is_fault=bool(own))
    pods = [each for each in evidence.of("Pod") if _belongs(each, live)]
    of_pod = _of_pods(live, pods, evidence)
    if of_pod and of_pod.is_fault:
        return of_pod
    if refusal := _refusal_of_pods(live, evidence):
        return Reason("it cannot create a pod", refusal)
    if stalled := _condition(live, "Progressing", "False"):
        return replace(of_pod or Reason(quote=str(stalled.get("message") or "")), is_fault=True, is_under_way=False)
    if of_pod or evidence.listing("Pod") is None:
        return of_pod or Reason(is_fault=False)
    if not pods:
        return Reason("it has no pod", is_fault=False)
    return Reason(is_fault=False, is_under_way=not _condition(live, "Failed", "True"))


def _of_pods(live: LiveObject, pods: list[LiveObject], evidence: Evidence) -> Reason | None:
    is_job = live.ref.kind == "Job"
    troubled = [
        pod
        for pod in sorted(pods, key=lambda each: each.metadata.get("creationTimestamp") or "", reverse=True)
        if not pod.is_terminating and unready_state(pod, is_hook=is_job)
        if is_job or pod.at("status", "phase") != "Failed"  # an evicted pod has been replaced
    ]
    if not troubled:
        going = (pod for pod in pods if pod.is_terminating)
        late = next((pod.ref for pod in going if not evidence.is_recent(pod.metadata["deletionTimestamp"])), None)
        return Reason("its deletion does not finish", pod=late.name, command=("describe", str(late))) if late else None
    # The faults of an older template are what the rollout is to end.
    alike = [pod for pod in troubled if _template_of(pod) == _template_of(troubled[0])]
    reasons = [replace(_pod_reason(pod, evidence), pod=pod.ref.name) for pod in alike]
    reason = next((each for each in reasons if each.is_fault), reasons[0])
    if not reason.is_under_way and (stuck := _never_replaced(live, troubled)):
        text = f"it has an old revision, and a StatefulSet does not replace a pod that is not ready; {reason.text}"
        return replace(reason, text=text, command=("delete", "pod", *stuck), is_fault=True, is_cure=True)
    return reason


def _template_of(pod: LiveObject) -> str | None:
    return pod.labels.get("pod-template-hash") or pod.labels.get(POD_REVISION)


def _never_replaced(live: LiveObject, troubled: list[LiveObject]) -> list[str]:
    """Returns a StatefulSet's pods that only a deletion brings to its revision, unless that revision fails too."""
    wanted = live.at("status", "updateRevision")
    if not wanted or live.at("status", "observedGeneration") != live.metadata.get("generation"):
        return []
    if any(pod.labels.get(POD_REVISION, wanted) == wanted for pod in troubled):
        return []
    # Below the partition, a pod comes back as it was.
    ordinals = {pod.ref.name: pod.ref.name.rpartition("-")[2] for pod in troubled}
    return sorted(name for name, number in ordinals.items() if number.isdecimal() and int(number) >= partition_of(live))


def _refusal_of_pods(live: LiveObject, evidence: Evidence) -> str:
    """Returns why the workload, or a Deployment's ReplicaSet, cannot create the pods that it lacks."""
    if failure := _condition(live, "ReplicaFailure", "True"):
        return str(failure.get("message") or failure.get("reason"))
    if is_unseen(live):
        return ""
    makers = [live]
    if live.ref.kind == "Deployment":
        makers = [each for each in evidence.of("ReplicaSet") if _belongs(each, live)]
    makers = [each for each in makers if _lacks_pods(each)]
    failures = (each.get("message") for maker in makers if (each := _condition(maker, "ReplicaFailure", "True")))
    return str(next(failures, "") or _last_warning(makers, evidence, lambda reason: reason == "FailedCreate"))


def _lacks_pods(maker: LiveObject) -> bool:
    status = maker.at("status") or {}
    if maker.ref.kind == "Job":
        return not (status.get("active") or status.get("failed"))
    if maker.ref.kind == "DaemonSet":
        return bool(status.get("currentNumberScheduled", 0) < status.get("desiredNumberScheduled", 0))
    return bool(status.get("replicas", 0) < (maker.at("spec", "replicas") or 0))


def _pod_reason(pod: LiveObject, evidence: Evidence) -> Reason:
    describe = ("describe", str(pod.ref))
    containers = [*(pod.at("status", "initContainerStatuses") or ()), *(pod.at("status", "containerStatuses") or ())]
    if not (containers or pod.at("spec", "nodeName")) and (unbound := _unbound_claim(pod, evidence)):
        return unbound
    if unscheduled := _condition(pod, "PodScheduled", "False"):
        why = str(unscheduled.get("message") or unscheduled.get("reason"))
        return Reason("it cannot be scheduled", why, command=describe)
    for each in containers:
        if reason := _container_reason(pod, each):
            return reason
    if pod.at("status", "phase") == "Failed":
        return Reason("it failed", str(pod.at("status", "message") or ""), command=describe)
    running = next((each["name"] for each in containers if value_at(each, ("state", "running")) is not None), "")
    command = ("logs", pod.ref.name, "-c", running) if running else describe
    # Events outlast what they tell of.
    event = _last_warning([pod], evidence, lambda why: why == "Unhealthy" if running else why != "FailedScheduling")
    is_finite = pod.at("spec", "restartPolicy") in {"Never", "OnFailure"}
    text = "it has not started" if not running else "it is still running" if is_finite else "it runs and is not ready"
    is_early = evidence.is_recent(pod.metadata.get("creationTimestamp")) or bool(running and is_finite)
    return Reason(text, event, command=command, is_fault=bool(event), is_under_way=is_early and not event)


def _container_reason(pod: LiveObject, status: Json) -> Reason | None:
    name, logs = status.get("name"), ("logs", pod.ref.name, "-c", str(status.get("name")))
    waiting, ended = (value_at(status, ("state", key)) or {} for key in ("waiting", "terminated"))
    last = value_at(status, ("lastState", "terminated")) or {}
    # The message of an ended container is the application's own, and may hold anything.
    if ended.get("exitCode"):
        return Reason(f"container {name} exited with {ended['exitCode']} ({ended.get('reason')})", command=logs)
    how = f", last with exit code {last.get('exitCode')} ({last.get('reason')})" if last else ""
    if waiting.get("reason") == "CrashLoopBackOff":
        return Reason(f"container {name} keeps crashing{how}", command=(*logs, "--previous"))
    if waiting and waiting.get("reason") not in _STARTING:
        text = f"container {name} is in {waiting.get('reason')}"
        return Reason(text, str(waiting.get("message") or ""), command=("describe", str(pod.ref)))
    if last.get("exitCode") and not (ended or status.get("ready")):
        return Reason(f"container {name} has been restarted{how}", command=(*logs, "--previous"))
    return None


def _unbound_claim(pod: LiveObject, evidence: Evidence) -> Reason | None:
    names = {value_at(each, ("persistentVolumeClaim", "claimName")) for each in pod.at("spec", "volumes") or ()}
    for claim in evidence.of("PersistentVolumeClaim") if any(names) else ():
        if claim.ref.name in names and unready_state(claim) and (reason := _claim_reason(claim, evidence)).is_fault:
            return replace(reason, text=f"{claim.ref} is not bound", command=("describe", str(claim.ref)))
    return None


def _claim_reason(claim: LiveObject, evidence: Evidence) -> Reason:
    """Reads normal events too, which tell why a claim waits."""
    if claim.at("status", "phase") == "Lost":
        moved = f"its volume went to {claim.annotations.get(MOVED)}; a deploy with --move-volumes takes it back"
        return Reason("it has lost its volume", moved if MOVED in claim.annotations else "")
    events = [each for each in _events([claim], evidence) if each.at("reason") not in _WAITS_FOR_A_POD]
    told = [each for each in events if each.at("type") == "Warning"] or events
    return Reason(quote=_told(told[-1])) if told else Reason(is_fault=False)


def _last_warning(objects: list[LiveObject], evidence: Evidence, counts: Callable[[str], bool] = bool) -> str:
    found = [each for each in _events(objects, evidence) if each.at("type") == "Warning" and counts(each.at("reason"))]
    return _told(found[-1]) if found else ""


def _events(objects: list[LiveObject], evidence: Evidence) -> list[LiveObject]:
    uids = {each.uid for each in objects}
    own = (each for each in (evidence.of("Event") if uids else ()) if each.at("involvedObject", "uid") in uids)
    return sorted(own, key=lambda each: each.at("lastTimestamp") or each.at("eventTime") or "")


def _told(event: LiveObject) -> str:
    return f"{event.at('reason')}: {event.at('message')}"


def _condition(live: LiveObject, name: str, value: str) -> Json | None:
    conditions = live.at("status", "conditions")
    found = (each for each in (conditions if isinstance(conditions, list) else ()) if isinstance(each, dict))
    return next((each for each in found if (each.get("type"), each.get("status")) == (name, value)), None)
