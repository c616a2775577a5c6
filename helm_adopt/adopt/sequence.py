"""The one sequence of every deploy check: try the requests, apply the cures, and run the rules on what is left."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from helm_adopt.adopt.options import AdoptionOptions
from helm_adopt.adopt.select import Selection
from helm_adopt.adopt.steps import Decision
from helm_adopt.forecast.deploy import EXISTING, Deploy, Fate, Role
from helm_adopt.forecast.gather import with_former
from helm_adopt.forecast.predictor import Predictor
from helm_adopt.forecast.preview import changed_hooks, preview_of_change
from helm_adopt.forecast.removal import removal_of
from helm_adopt.forecast.successors import family_of
from helm_adopt.forecast.world import World
from helm_adopt.helm.manifests import Document
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.findings import Code, Finding, note
from helm_adopt.model.kinds import CLAIM
from helm_adopt.model.plan import DeploySummary, Entry, Outcome, Plan
from helm_adopt.model.policy import Policy
from helm_adopt.model.refs import Ref
from helm_adopt.move.forget import objects_of
from helm_adopt.owners.releases import ReleaseLookup
from helm_adopt.rules.registry import check
from helm_adopt.session import Session


@dataclass(frozen=True)
class Context:
    """What a cure may use beside the deploy. Unlike a rule, it knows the user's flags."""

    session: Session
    world: World
    selection: Selection
    options: AdoptionOptions


class Cured(NamedTuple):
    deploy: Deploy  # as it will be once the plan is carried out
    plan: Plan = Plan("")
    decisions: Sequence[Decision] = ()


Cure = Callable[[Deploy, Context], Cured]


def check_deploy(session: Session, selection: Selection, options: AdoptionOptions, cures: Sequence[Cure]) -> Cured:
    """Returns the cured deploy, and one plan with every finding and step. The cure that decides last writes first."""
    assert selection.deploy
    deploy = Predictor(
        session.cluster, _with_named(_with_source(session, selection.deploy, options), options), not options.keys_only
    ).answered()
    _refuse_ambiguous_allowances(deploy, options.policy)
    context = Context(session, World(session, deploy), selection, options)
    plan, decisions = Plan("adopt", deploy.release, notes=selection.notes), list[Decision]()
    for cure in cures:
        deploy, its_plan, its_decisions = cure(deploy, context)
        plan = plan.after(its_plan)
        decisions += its_decisions
    plan = _with_results(plan, deploy, context.world)
    plan = replace(plan, findings=(*plan.findings, *unmatched_allowances(plan, deploy, context)))
    return Cured(
        deploy, replace(plan, known_records={**plan.known_records, deploy.release: deploy.history.write_ids}), decisions
    )


def _refuse_ambiguous_allowances(deploy: Deploy, policy: Policy) -> None:
    for each in (each for each in policy.allow if each.name):
        if len(named := sorted(ref for ref in deploy.namesakes if policy.covers(each, ref))) > 1:
            choices = " or ".join(f"--allow {each._replace(namespace=ref.namespace)}" for ref in named)
            raise AdoptError(f"--allow {each} names objects in several namespaces", f"Write {choices}.")


def unmatched_allowances(plan: Plan, deploy: Deploy, context: Context) -> Iterator[Finding]:
    """Yields a note for each --allow that names no object of the deploy, where its code blocks or spares something."""
    policy = context.options.policy
    findings = policy.judge(plan.all_findings())
    codes = {each.code: each.code for each in findings if each.blocks}  # the note's own code, by the allowed one
    if any(each.code is Code.DATA_SPARED for each in findings):
        codes.setdefault(Code.DATA_LOSS, Code.DATA_SPARED)
    for each in sorted((each for each in policy.allow if each.name and each.code in codes), key=str):
        refs = [one.ref for one in deploy.transitions] + [one.ref for one in plan.entries]
        going = removal_of(deploy, context.world).going
        if not any(policy.covers(each, ref) for ref in (*refs, *going)):
            yield note(codes[each.code], f"--allow {each} matched nothing: this deploy has no {each.kind}/{each.name}")


def _with_source(session: Session, deploy: Deploy, options: AdoptionOptions) -> Deploy:
    """Adds what stays in the release that --from-release names, unless the user has accepted starting without it."""
    is_accepted = options.policy.allows(Code.NOT_MOVED) and not options.move_volumes
    if not (options.from_release and deploy.is_whole) or is_accepted:
        return deploy
    stored = ReleaseLookup(session).stored(options.from_release)
    documents = {part.ref: Document(part.body) for part in objects_of(session, stored.current)}
    for record in stored.current[:1]:
        secrets = (each for each in record.hook_documents if each.ref.is_secret)
        hooks = session.cluster.discovery.resolve(secrets, record.target_namespace).found
        documents |= {ref: each for ref, each in hooks.items() if ref not in deploy.hooks}
    return with_former(session, deploy, stored.release, documents)


def _with_named(deploy: Deploy, options: AdoptionOptions) -> Deploy:
    """Adds the successors that --moved names. A pair whose new object is deployed is from an earlier deploy."""
    old_namespace = (deploy.former_release or deploy.release).namespace

    def find(word: str, refs: Iterable[Ref], namespace: str) -> Ref | None:
        kind, _, name = word.partition("/")
        return next(
            (ref for ref in (*refs, Ref(*CLAIM, namespace, name)) if options.policy.names(kind, name, ref)), None
        )

    named: dict[Ref, Ref] = {}
    for old_word, new_word in options.moved:
        old = find(old_word, deploy.having(Role.DROPPED, Role.FORMER), old_namespace)
        new = find(new_word, deploy.objects, deploy.release.namespace)
        if new is None or not (old or (new in deploy.objects and deploy.objects[new].stored)):
            cause = f"the chart renders no {new_word}" if new is None else f"this deploy removes no {old_word}"
            raise AdoptError(f"--moved {old_word}={new_word}: {cause}", "Name the old object first, then the new one.")
        if old and family_of(old) != family_of(new):
            raise AdoptError(
                f"--moved: {new} cannot take the place of {old}", "Name two workloads, or two of one kind."
            )
        named |= {old: new} if old else {}
    return replace(deploy, named_successors=named) if named else deploy


def _with_results(plan: Plan, deploy: Deploy, world: World) -> Plan:
    """Adds the rules' findings, each object's diff, and what Helm will create, change and delete."""
    existing = (each for each in deploy.having(*EXISTING, Role.CRD_FILE).values() if each.is_sent and each.before)
    diffs = Plan(
        "",
        entries=tuple(
            Entry(each.ref, Outcome.UNCHANGED, preview=preview_of_change(each, deploy.secrets)) for each in existing
        ),
    )
    whole = Plan.of_findings(check(deploy, world)).after(plan).after(diffs)
    summary = _summary(deploy, world, whole) if deploy.is_whole and not deploy.target.unreadable else None
    by_helm = (
        dict.fromkeys(summary.create, Outcome.CREATE) | dict.fromkeys(summary.delete, Outcome.DELETE) if summary else {}
    )
    entries = (replace(each, by_helm=by_helm[each.ref]) if each.ref in by_helm else each for each in whole.entries)
    return replace(whole, action=plan.action, release=plan.release, entries=tuple(entries), deploy=summary)


def _summary(deploy: Deploy, world: World, plan: Plan) -> DeploySummary:
    removal = removal_of(deploy, world)
    made = {ref: each for ref, each in deploy.objects.items() if each.role is Role.NEW or each.fate is Fate.RECREATED}
    refused = {
        each.ref
        for each in deploy.objects.values()
        if each.answer.rejections or (each.answer.objection and each.is_changed)
    }
    changed = (each.ref for each in plan.entries if each.ref in refused or (each.preview and each.preview.changes))
    # --upgrade-crds writes these before Helm runs.
    ours = {each.ref for each in plan.entries if each.outcome is Outcome.UPDATE} & deploy.having(Role.CRD_FILE).keys()
    created_first = {each.ref for each in plan.entries if each.outcome is Outcome.CREATE}
    return DeploySummary(
        tuple(ref for ref in made if ref not in created_first),
        tuple(ref for ref in changed if ref not in made and ref not in ours),
        tuple(each.ref for each in removal.starts if each.role is Role.DROPPED),
        tuple(each.ref for each in removal.starts if each.role is Role.HOOK),
        removal.dependents,
        deploy.successors,
        tuple(ref for ref, each in deploy.objects.items() if each.unread),
        dict(changed_hooks(deploy)),
    )
