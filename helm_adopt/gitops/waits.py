"""Waits for the sync or reconcile that was under way when its owner was switched off."""

from __future__ import annotations

from helm_adopt.model.steps import Wait
from helm_adopt.owners.argo_flux import AUTOMATED, GitopsApp, is_reconciling


def wait_until_idle(app: GitopsApp, timeout: float) -> Wait:
    live = app.live
    if not app.is_argo:
        return Wait(
            live.ref,
            live.uid,
            "to finish the reconcile that began before it was suspended",
            "It stays suspended. Let the reconcile finish, which can take its spec.timeout, then run the command "
            "again. If Flux is not running, the condition stays: adopt with --allow gitops-owner.",
            lambda now: now.at("spec", "suspend") is True and not is_reconciling(now.at("status", "conditions")),
            timeout,
        )
    return Wait(
        live.ref,
        live.uid,
        "to finish its sync, with auto-sync off",
        "Let the sync finish, or stop it with `argocd app terminate-op`, then run the command again. "
        "If auto-sync is on again, `owner` shows what manages the Application.",
        lambda now: now.at("operation") is None and not (app.is_switched_on and now.at(*AUTOMATED) is not None),
        timeout,
    )
