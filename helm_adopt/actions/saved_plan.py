"""`--save-plan` and `apply`. The file holds intents and digests; the writes are derived again from the cluster."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from helm_adopt.actions.adopt import Adoption, combined
from helm_adopt.actions.intents import AdoptionOptions, Aim, Intent, plan_intents
from helm_adopt.actions.selection import Destination
from helm_adopt.actions.session import Session
from helm_adopt.actions.takeover import TakeoverOptions
from helm_adopt.helm.text_files import read_file
from helm_adopt.helm.yaml_text import load_documents
from helm_adopt.kube.cluster import ClusterIdentity
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, Policy, blocker
from helm_adopt.model.managers import names_lost
from helm_adopt.model.objects import LiveObject, contents_of, digest
from helm_adopt.model.plan import Entry, Outcome, Plan
from helm_adopt.model.refs import Json, Ref, Release
from helm_adopt.model.secrets import RECORD_PREFIX, is_secret_field
from helm_adopt.model.steps import Delete, Patch

FORMAT = 1
_KIND = "helm-adopt-plan"


def save(session: Session, adoptions: Sequence[Adoption], options: AdoptionOptions, path: Path) -> None:
    takeover = options.takeover
    content = {
        "kind": _KIND,
        "format": FORMAT,
        "cluster": session.cluster.identity.to_json(),
        "context": session.cluster.transport.context,
        "options": {
            "keysOnly": options.keys_only,
            "keep": options.keep,
            "fromRelease": takeover.from_release and takeover.from_release.to_json(),
            "pauseGitops": takeover.pause_gitops,
            "gitopsContext": takeover.gitops_context,
            "allow": sorted(code.value for code in options.policy.allow),
        },
        "releases": [_saved_release(session, adoption, options.policy) for adoption in adoptions],
    }
    try:
        path.write_text(json.dumps({**content, "seal": digest(content)}, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise AdoptError(f"cannot write {path}: {error.strerror}", "Choose another file for --save-plan.") from None


def _saved_release(session: Session, adoption: Adoption, policy: Policy) -> Json:
    plan = adoption.plan.under(policy)
    written = {step.ref for step in plan.steps()}
    watched = {entry.ref for entry in plan.entries if entry.preview and not entry.is_blocked}
    intents = [each for each in adoption.survey.intents if each.live.ref in written | watched]
    # Without a chart, only the metadata has been read so far.
    whole = session.cluster.get_many(each.live.ref for each in intents if adoption.selection.deploy is None).found
    destination = adoption.selection.destination
    return {
        "release": destination.release.to_json(),
        "records": digest(sorted(destination.history.stamps)),
        "steps": [
            {
                **each.live.ref.to_json(),
                "intent": (each.aim if each.live.ref in written else Aim.LEAVE).value,
                "dropsHelmUpdate": each.drops_helm_update,
                "uid": each.live.uid,
                "digest": _state_digest(whole.get(each.live.ref, each.live)),
            }
            for each in intents
        ],
        "writes": sorted(_write_digests(plan).values()),
    }


def _state_digest(live: LiveObject) -> str:
    """A Secret has no status to leave out, and a digest of its data would let a weak password be guessed."""
    if live.ref.is_secret:
        return digest([live.uid, live.resource_version])
    managers = sorted(
        {str(each.get("manager")) for each in live.managed_fields if "f:status" not in (each.get("fieldsV1") or {})}
    )
    return digest([live.uid, contents_of(live.body), managers, live.is_terminating])


def _write_digests(plan: Plan) -> dict[Ref, str]:
    writes: dict[Ref, list[object]] = defaultdict(list)
    for step in plan.steps():
        if isinstance(step, Patch):
            edits = [
                [edit.path, step.resource_version if is_secret_field(step.ref, edit.path, edit.before) else edit.before]
                for edit in step.edits
            ]
            kept = step.managers_before if step.managers_after is None else step.managers_after
            writes[step.ref].append([step.uid, edits, names_lost(step.managers_before, kept)])
        elif isinstance(step, Delete):
            writes[step.ref].append([step.saved.uid, "delete"])
    return {ref: digest(each) for ref, each in writes.items()}


def plan_saved(session: Session, path: Path, extra: Policy) -> tuple[Plan, Policy]:
    content = _read(path)
    with _as_plan_file(path):
        seal = content.pop("seal")
        releases = [Release.checked(**saved["release"]) for saved in content["releases"]]
        frame = Plan("adopt", releases[0] if len(releases) == 1 else None)
        if seal != digest(content):
            return replace(frame, findings=(_outdated(f"{path} was edited after it was saved"),)), extra
        if ClusterIdentity.from_json(content["cluster"]).is_same(session.cluster.identity) is False:
            return replace(
                frame, findings=(_outdated(f"it was made on another cluster (context {content['context']})"),)
            ), extra
        stored = content["options"]
        source = stored["fromRelease"] and Release.checked(**stored["fromRelease"])
        takeover = TakeoverOptions(source or None, bool(stored["pauseGitops"]), str(stored["gitopsContext"]))
        policy = Policy(Policy.parse(stored["allow"]).allow | extra.allow)
        options = AdoptionOptions(bool(stored["keysOnly"]), stored["keep"], takeover=takeover, policy=policy)
        parts = [
            (
                {
                    Ref.from_json(step): (Aim(step["intent"]), step["dropsHelmUpdate"], step["uid"], step["digest"])
                    for step in saved["steps"]
                },
                saved["records"],
                set(saved["writes"]),
            )
            for saved in content["releases"]
        ]
    plans = [_derive(session, release, options, *part) for release, part in zip(releases, parts, strict=True)]
    plan = combined(plans)
    return replace(plan, notes=(f"Source: the plan in {path}.", *plan.notes), all_named=False), policy


def _derive(
    session: Session,
    release: Release,
    options: AdoptionOptions,
    steps: dict[Ref, tuple[Aim, bool, str, str]],
    records: str,
    writes: set[str],
) -> Plan:
    destination, lookup = Destination.read(session, release), session.cluster.get_many(steps)
    for error in lookup.unreadable.values():
        raise error
    intents, changed, gone = [], {}, []
    for ref, (aim, drops_helm_update, uid, state) in steps.items():
        live = lookup.found.get(ref)
        if live is None and aim is Aim.RECREATE:
            continue
        if live is None or live.uid != uid:
            what = "deleted" if live is None else "deleted and created again"
            gone.append(Entry(ref, Outcome.BLOCKED, (_outdated(f"it was {what} since the plan was saved"),)))
            continue
        intents.append(Intent(live, aim, drops_helm_update))
        if _state_digest(live) != state:
            changed[ref] = aim
    plan = plan_intents(session, destination, intents, options, {})
    derived = _write_digests(plan)
    # An object that needs no write any more was done by an earlier `apply`, whose write is what changed it.
    outdated = {ref for ref, aim in changed.items() if ref in derived or aim is Aim.LEAVE}
    outdated |= {ref for ref, each in derived.items() if each not in writes}
    entries = (
        replace(entry, findings=(_outdated(_what_changed(entry.ref)), *entry.findings))
        if entry.ref in outdated
        else entry
        for entry in plan.entries
    )
    findings = [*destination.findings, *plan.findings]
    if derived and not destination.unreadable and digest(sorted(destination.history.stamps)) != records:
        findings.append(_outdated(f"Helm has worked on {release.located} since the plan was saved"))
    deploy = session.commands.adopt("upgrade", "--install", release.name, "CHART", namespace=release.namespace)
    return replace(
        plan, entries=(*entries, *gone), findings=tuple(findings), next_steps=(*plan.next_steps, f"Next: {deploy}")
    )


def _what_changed(ref: Ref) -> str:
    return (
        "the reviewed plan did not have this write"
        if ref.name.startswith(RECORD_PREFIX)
        else "it has changed since the plan was saved"
    )


def _outdated(message: str) -> Finding:
    return blocker(Code.PLAN_OUTDATED, message, "make the plan again with --dry-run --save-plan, and review that")


def _read(path: Path) -> Json:
    documents = load_documents(read_file(path), str(path))
    with _as_plan_file(path):
        (content,) = documents
        if content["kind"] != _KIND:
            raise ValueError
        if content["format"] > FORMAT:
            raise AdoptError(f"{path} was saved by a newer helm adopt", "Update the plugin, or save the plan again.")
        return dict(content)


@contextmanager
def _as_plan_file(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError):
        raise AdoptError(f"{path} is not a saved plan", "Make one with --dry-run --save-plan FILE.") from None
