"""What the server, or Helm itself, would refuse."""

from __future__ import annotations

import gzip
import json
import re
from collections.abc import Iterator, Sequence

from helm_adopt.forecast.answers import Attempt, Conflict
from helm_adopt.forecast.deploy import EXISTING, RENDERED, Deploy, Fate, Role, Transition
from helm_adopt.forecast.ports import new_ports
from helm_adopt.forecast.world import World
from helm_adopt.helm.hide_values import without_values
from helm_adopt.helm.patches import Method
from helm_adopt.helm.versions import TAKES_A_NEW_OBJECT_TWICE
from helm_adopt.kube.errors import Cause
from helm_adopt.model.changes import Change, dotted
from helm_adopt.model.commands import listed
from helm_adopt.model.diff import differences, value_along
from helm_adopt.model.findings import Code, Finding, blocker
from helm_adopt.model.kinds import RBAC
from helm_adopt.model.managers import is_one_off_deployer
from helm_adopt.model.objects import contents_of, is_contained, keys_in, leaves_of, value_at
from helm_adopt.model.refs import Ref
from helm_adopt.model.secrets import Redactor, masked
from helm_adopt.model.steps import Edit, merge_patch
from helm_adopt.model.workloads import maps_at
from helm_adopt.rules import remedies
from helm_adopt.rules.crds import waiting_for_crds
from helm_adopt.rules.registry import deploy_rule, rule

_IMMUTABLE = re.compile(
    r"immutable|may not (be )?change|cannot (be )?change|updates to statefulset spec|can ?not be less than"
    r"|may not be (decreased|modified)|only dynamically provisioned|pod updates may not",
    re.IGNORECASE,
)


_NOT_YAML = re.compile("[\x7f-\x84\x86-\x9f\ufffe\uffff]")
_LABELS_OF_JOBS = {"controller-uid", "job-name"}  # the server adds them
_MOST_RECORD_BYTES = 2**20
_LONGEST_REASON = 900


@rule(*RENDERED, Role.CRD_FILE, every=True)
def refused_object(change: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    answer = change.answer
    if not answer.rejections or (answer.is_invalid and change.ref in waiting_for_crds(deploy)):
        return
    is_update = change.before and change.fate is not Fate.RECREATED and answer.is_creatable
    finding = (
        _refused_update(change, deploy, world) if is_update else refused_creation(change.ref, answer, deploy.secrets)
    )
    if revision := deploy.rolls_back_to:
        words = ("get", "values", deploy.release.name, "--revision", str(revision.revision), "-o", "yaml")
        values = world.commands.helm(*words, namespace=deploy.release.namespace)
        finding = finding.with_remedies(
            f"to change the chart or its values, upgrade instead of rolling back. These are the old values: {values}"
        )
    is_ours = change.role is Role.ADOPTED or change.fate is Fate.RECREATED  # no hook of the chart's expects that
    yield finding if is_ours else unless_a_hook_helps(finding, change, deploy)


def unless_a_hook_helps(finding: Finding, change: Transition, deploy: Deploy) -> Finding:
    """Doubts a refusal that a hook which runs first could end, as by deleting the object."""
    hook, answer = deploy.program_run_before(change.ref), change.answer
    may_help = hook and (answer.is_creatable or change.ref.is_custom or not answer.is_invalid)
    return finding.unless(f"Helm fails on that, unless the hook {hook} clears the way first" if may_help else "")


def _refused_update(change: Transition, deploy: Deploy, world: World) -> Finding:
    ref, causes = change.ref, change.answer.rejections
    if change.before and any(cause.field.startswith("status.storedVersions") for cause in causes):
        return blocker(
            Code.INVALID_MERGE, *remedies.dropped_stored_version(change.before, change.rendered, world.commands)
        )
    if deploy.method is Method.REPLACE and remedies.is_unreplaceable(change):
        flag = "--force-replace" if deploy.flags.is_on("--force-replace") else "--force"
        message = f"{flag} would replace it with a claim that has no spec.volumeName, and the server refuses that"
        return blocker(Code.IMMUTABLE_FIELD, message, f"leave out {flag}")
    if immutable := [cause for cause in causes if _IMMUTABLE.search(cause.message)]:
        fields, why = _differing_fields(change, immutable, deploy.secrets), reasons(ref, immutable, deploy.secrets)
        if "for fields other than" in why and fields != ["spec"]:  # the server lists what may change instead
            why = listed([each.partition(" (")[0] for each in fields])
        return blocker(
            Code.IMMUTABLE_FIELD,
            f"the chart changes what cannot be changed: {why}",
            f"make the chart render the live value of {listed(fields)}",
            remedies.find_values(world),
            remedies.recreate(ref),
        )
    return blocker(
        Code.INVALID_MERGE,
        f"the server refuses the merge of the chart's object with the live one: {reasons(ref, causes, deploy.secrets)}",
        _patch_remedy(change, deploy, world)
        or "first change that field of the live object by hand to what the chart has, or make the chart match it",
        remedies.recreate(ref),
    )


def _patch_remedy(change: Transition, deploy: Deploy, world: World) -> str:
    """Returns the patch that removes a refused live field which the chart lacks."""
    paths = [tuple(cause.field.split(".")) for cause in change.answer.rejections]
    parts = [(path[:-1], value_at(change.rendered, path[:-1])) for path in paths]
    is_left = (value_at(change.old, path) is not None and value_at(change.rendered, path) is None for path in paths)
    if not (all(is_left) and all(len(path) > 1 and wanted for path, wanted in parts)):
        return ""
    patch = merge_patch(Edit(path, value_at(change.old, path), wanted) for path, wanted in parts)
    if masked(patch) != patch or deploy.secrets.finds(patch):
        return ""
    words = ("patch", str(change.ref), "--type=merge", "-p", json.dumps(patch, separators=(",", ":")))
    return (
        "before the deploy, make the live object match the chart in that field: "
        f"{world.commands.kubectl(*words, namespace=change.ref.namespace)}"
    )


def refused_creation(ref: Ref, attempt: Attempt, secrets: Redactor) -> Finding:
    remedy = "correct the chart or its values"
    if f'namespaces "{ref.namespace}" not found' in attempt.objection:
        remedy = "create the namespace first; for the release's own, pass --create-namespace"
    elif attempt.wants_taken_port:
        remedy = (
            "choose another node port, or first free this one in a deploy of its own; "
            "`kubectl get services -A` shows who has it"
        )
    elif not attempt.is_invalid:
        remedy += ", or ask for a change to the policy or quota that refuses it"
    return blocker(
        Code.INVALID_MERGE,
        f"the server refuses the chart's object: {reasons(ref, attempt.rejections, secrets)}",
        remedy,
    )


@rule(*RENDERED, Role.HOOK, Role.CRD_FILE, every=True)
def missing_right(change: Transition, deploy: Deploy, _: World) -> Iterator[Finding]:
    if said := change.answer.missing_right:
        finding = blocker(
            Code.MISSING_RIGHT,
            f"the server would refuse Helm's request: {said}",
            "ask for that right, or use a login that has it",
        )
        granting = next(
            (ref for ref, each in deploy.objects.items() if ref != change.ref and _may_grant(each, said)), None
        )
        yield finding.unless((granting and f"Helm fails on that, unless {granting} grants the right first") or "")


def _may_grant(change: Transition, refusal: str) -> bool:
    if change.ref.group != RBAC or not change.is_changed:
        return False
    subjects = maps_at(change.after, "subjects")
    names_user = any(
        each.get("kind") == "Group" or re.search(rf'User "(.*:)?{re.escape(str(each.get("name")))}"', refusal)
        for each in subjects
    )
    return names_user or (change.before is not None and change.ref.kind.endswith("Role"))


@rule(*EXISTING, Role.CRD_FILE, every=True)
def field_conflict(change: Transition, _: Deploy, __: World) -> Iterator[Finding]:
    if change.answer.conflicts:
        yield conflict_finding(change.answer.conflicts, is_crd_file=change.role is Role.CRD_FILE)


def conflict_finding(conflicts: Sequence[Conflict], *, is_crd_file: bool) -> Finding:
    fields = listed(list(dict.fromkeys(f"{conflict.key} (by {conflict.manager})" for conflict in conflicts)))
    return blocker(
        Code.FIELD_CONFLICT,
        f"Helm 4 would stop with a conflict, since another manager has set {fields}",
        remedies.hand_over() if any(is_one_off_deployer(each.manager) for each in conflicts) else "",
        "to leave the CRD as it is: --skip-crds"
        if is_crd_file
        else "to let that manager have it, leave the field out of the chart",
        "to overwrite it, add to the deploy: --force-conflicts",
    )


@rule(*RENDERED, every=True)
def unfit_for_an_apply(change: Transition, deploy: Deploy, _: World) -> Iterator[Finding]:
    """Blocks a character that Helm sends as it is, and that the server refuses since it reads an apply as YAML."""
    fields = leaves_of(change.document.body) if change.document and deploy.method is Method.SERVER_SIDE else ()
    if unfit := [dotted(keys_in(path)) for path, text in fields if isinstance(text, str) and _NOT_YAML.search(text)]:
        message = f"Helm 4 would fail, since {listed(unfit)} has a control character that server-side apply refuses"
        yield blocker(Code.INVALID_MERGE, message, "remove that character, or add: --server-side=false")


@rule(Role.NEW)
def rendered_twice(change: Transition, deploy: Deploy, _: World) -> Iterator[Finding]:
    """Blocks a new object that Helm would create, and then meet again as if it were someone else's."""
    takes_it = (
        deploy.method is Method.SERVER_SIDE if deploy.installs else deploy.helm_version in TAKES_A_NEW_OBJECT_TWICE
    )
    if change.ref in deploy.repeated and not takes_it:
        message = "the chart renders it more than once, and Helm would fail at the second"
        yield blocker(Code.INVALID_MERGE, message, "remove one, or give it another name")


@deploy_rule()
def shared_node_port(deploy: Deploy, _: World) -> Iterator[Finding]:
    """Blocks a Service that asks for a free node port which an earlier Service of the deploy takes."""
    takers: dict[int, Ref] = {}
    for ref, change in deploy.objects.items():
        for port in sorted(new_ports(change)):
            if (first := takers.setdefault(port, ref)) != ref:
                message = f"it asks for the node port {port}, which {first} takes in the same deploy"
                yield blocker(Code.INVALID_MERGE, message, "give one of them another node port, or none", ref=ref)


@deploy_rule()
def unserved_kinds(deploy: Deploy, _: World) -> Iterator[Finding]:
    unserved = set(deploy.unserved) - waiting_for_crds(deploy) if deploy.unserved else ()
    if missing := listed(sorted({f"{ref.kind} ({ref.api_version})" for ref in unserved})):
        remedy = "install its CRD first, even if the chart has it in templates/; or use an API version that is served"
        yield blocker(Code.REMOVED_API, f"the cluster does not serve {missing}, so Helm would refuse the chart", remedy)


@deploy_rule()
def refused_flags(deploy: Deploy, _: World) -> Iterator[Finding]:
    """Reports flags that Helm 4 refuses after it has written its revision. It looks at them only when it updates."""
    flags, method, updates = deploy.flags, deploy.method, not deploy.installs or deploy.having(*EXISTING)
    replaces, forces = flags.is_on("--force", "--force-replace"), flags.is_on("--force-conflicts")
    if replaces and forces:
        yield blocker(
            Code.REFUSED_FLAGS, "Helm refuses --force-replace with --force-conflicts", "leave one of them out"
        )
    elif updates and replaces and method is Method.SERVER_SIDE:
        message = "Helm 4 refuses --force-replace with server-side apply, which this deploy would use"
        yield blocker(Code.REFUSED_FLAGS, message, "leave out --force-replace, or add: --server-side=false")
    elif updates and forces and method is not Method.SERVER_SIDE:
        message = "Helm refuses --force-conflicts without server-side apply, and this deploy would be client-side"
        yield blocker(Code.REFUSED_FLAGS, message, "leave out --force-conflicts, or add: --server-side=true")


@deploy_rule()
def record_too_large(deploy: Deploy, _: World) -> Iterator[Finding]:
    """Blocks a release whose record, as Helm packs it, is more than a Secret can hold."""
    payload = deploy.payload or {}
    text = json.dumps(payload, separators=(",", ":")).encode()
    size = len(text) * 4 // 3
    if size > _MOST_RECORD_BYTES and (size := len(gzip.compress(text)) * 4 // 3) > _MOST_RECORD_BYTES:
        files = [each for part in ("files", "templates") for each in value_at(payload, ("chart", part)) or ()]
        sizes = sorted(((len(each.get("data") or "") * 3 // 4096, each.get("name")) for each in files), reverse=True)
        yield blocker(
            Code.RECORD_TOO_LARGE,
            f"the release's record would take {size // 1024} KiB, and Kubernetes stores at most 1024",
            "add the files that no template reads to .helmignore, or split the chart. Its largest files: "
            + ", ".join(f"{name} ({kib} KiB)" for kib, name in sizes[:3]),
        )


def _differing_fields(change: Transition, causes: Sequence[Cause], secrets: Redactor) -> list[str]:
    """Names the fields that differ, each with its live value. The server often names no more than `spec`."""
    stored, found = change.stored.body if change.stored else {}, []
    wanted = [
        Change.of_field(change.ref, path, now, then, hidden=secrets.finds([now, then]))
        for path, now, then in differences(contents_of(change.old), change.rendered)
        # What only the live object has is mostly a default.
        if (value_along(stored, path) or "labels" in path[2:] if then is None else not is_contained(then, now))
        and not (then is None and path[-1].rpartition("/")[2] in _LABELS_OF_JOBS)
    ]
    for cause in causes:
        free = tuple(f"{cause.field}.{name}" for name in re.findall(r"'(\w+)'", cause.message))  # "other than 'x'"
        below = (
            each for each in wanted if f"{each.key}.".startswith(f"{cause.field}.") and not each.key.startswith(free)
        )
        found += [_with_live_value(each) for each in below] or [cause.field]
    return list(dict.fromkeys(found))


def _with_live_value(change: Change) -> str:
    if change.hidden:
        return change.key
    return f"{change.key} ({'unset' if change.before is None else str(change.before)[:80]})"


def reasons(ref: Ref, causes: Sequence[Cause], secrets: Redactor) -> str:
    """Joins the server's reasons, less the structures that it repeats in them, and for a Secret less any value."""
    texts = []
    for cause in causes:
        text = without_values(
            secrets.redact(cause.message), keeps_scalars=not ref.is_secret or cause.field == "type", field=cause.field
        )
        texts.append(f"{cause.field}: {masked(text)}".removeprefix(": ")[:_LONGEST_REASON])
    return listed(list(dict.fromkeys(texts)), 4)
