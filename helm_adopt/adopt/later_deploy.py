"""The cures for a deploy that is only predicted: it runs later, perhaps with plain Helm and under another login."""

from __future__ import annotations

from dataclasses import replace

from helm_adopt.adopt.all_conflicts import unread_findings
from helm_adopt.adopt.cures import find_spared
from helm_adopt.adopt.sequence import Context, Cure, Cured
from helm_adopt.forecast.answers import Attempt
from helm_adopt.forecast.deploy import Deploy, Fate, Role
from helm_adopt.forecast.preview import preview_of_change
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, warning
from helm_adopt.model.plan import Plan
from helm_adopt.rules.merges import unsent_findings


def assume_rights(deploy: Deploy, _: Context) -> Cured:
    """Takes what this login may not read or try as not checked, since the one that deploys may have more rights."""
    unread = [each for each in deploy.sent if each.unread]
    for change in (each for each in unread if each.unread and not each.stored and each.ref in deploy.objects):
        if change.unread and not any(each.before for each in deploy.objects.values()):
            raise change.unread
    forbidden = (each for each in deploy.transitions if each.answer.missing_right)
    changes = [
        *(replace(each, answer=Attempt(unchecked=each.answer.missing_right)) for each in forbidden),
        *(replace(each, is_sent=False) for each in unread),
    ]
    findings = (
        *(each.aside() for each in deploy.target.findings),
        *unread_findings([each.unread for each in unread if each.unread]),
    )
    return Cured(deploy.amended(changes), Plan("", findings=findings))


def assume_preparations(deploy: Deploy, _: Context) -> Cured:
    """Only warns of the kinds and namespaces that the cluster lacks, since there is still time to add them."""
    findings = []
    if missing := listed(sorted({f"{ref.kind} ({ref.api_version})" for ref in deploy.unserved})):
        message = f"the cluster does not serve {missing}, so those objects were not checked"
        findings.append(
            warning(Code.UNVERIFIED, message, "install their CRDs before the deploy, or Helm will refuse the chart")
        )
    homeless = [
        each for each in deploy.transitions if f'namespaces "{each.ref.namespace}" not found' in each.answer.objection
    ]
    for change in homeless:
        message = f"namespace {change.ref.namespace} does not exist, so Helm would fail to create it"
        findings.append(warning(Code.INVALID_MERGE, message, "create the namespace before the deploy", ref=change.ref))
    cured = replace(deploy, unserved=()).amended(replace(each, answer=Attempt()) for each in homeless)
    return Cured(cured, Plan.of_findings(findings))


def advise_our_deploy(command: str) -> Cure:
    """Returns the cure that warns of what plain Helm would do, and what this command would do instead."""

    def advise(deploy: Deploy, context: Context) -> Cured:
        deploy, _, spared = find_spared(deploy, context)
        remedy = f"deploy with `{context.session.commands.program} upgrade`, which leaves it running"
        findings = [
            warning(
                Code.DATA_SPARED, f"the next deploy with plain Helm deletes it, although {loss.why}", remedy, ref=ref
            )
            for ref, loss in spared.items()
        ]
        for change in deploy.having(Role.ADOPTED).values():
            preview = (
                change.answer.is_ignored and change.fate is Fate.NONE and preview_of_change(change, deploy.secrets)
            )
            unsent = (
                unsent_findings(preview, f"to have the chart's values written, deploy with: {command}")
                if preview
                else ()
            )
            findings += (replace(each, ref=change.ref) for each in unsent)
        return Cured(deploy, Plan.of_findings(findings))

    return advise
