"""Waits for the sync or reconcile that was under way when its owner was switched off."""

from __future__ import annotations

from helm_adopt.model.steps import Wait
from helm_adopt.owners.argo_flux import AUTOMATED, GitopsApp, is_reconciling


class _NoReconcile:
    """Equals any list of conditions that shows no reconcile under way."""

    def __eq__(self, conditions: object) -> bool:
        return not is_reconciling(conditions)

    def __hash__(self) -> int:
        return 0


def wait_until_idle(app: GitopsApp, timeout: float) -> Wait:
    live = app.live
    if not app.is_argo:
        return Wait(
            live.ref,
            live.uid,
            "to finish the reconcile that began before it was suspended",
            "It stays suspended. Let the reconcile finish, which can take its spec.timeout, then run the command "
            "again. If Flux is not running, the condition stays: adopt with --allow gitops-owner.",
            ((("status", "conditions"), _NoReconcile()), (("spec", "suspend"), True)),
            timeout,
        )
    read_back = ((AUTOMATED, None),) if app.is_switched_on else ()
    return Wait(
        live.ref,
        live.uid,
        "to finish its sync, with auto-sync off",
        "Let the sync finish, or stop it with `argocd app terminate-op`, then run the command again. "
        "If auto-sync is on again, `owner` shows what manages the Application.",
        ((("operation",), None), *read_back),
        timeout,
    )
