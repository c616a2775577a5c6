"""What a release's revisions say about it: locked, corrupt, or without a deployed one."""

from __future__ import annotations

import re
from itertools import takewhile
from typing import Literal

from helm_adopt.helm.records.record import History, Record
from helm_adopt.model.commands import Commands
from helm_adopt.model.findings import Code, Finding, blocker, note

DeployVerb = Literal["install", "upgrade", "upgrade --install"]

_SETTLED = frozenset({"deployed", "failed", "superseded", "uninstalled"})
MARKED_FAILED = "Marked failed by helm adopt; was "  # the description that `unlock` writes, before the old status
# The description of the old release's latest revision during a rename. It keeps what the new record needs.
RENAME_MARK = "Being renamed to {new} by helm adopt; was {status}: {description}"
BEING_RENAMED = re.compile(
    RENAME_MARK.format(new=r"(?P<new>\S+)", status=r"(?P<status>\S+)", description="(?P<text>.*)"), re.DOTALL
)


def stuck_revisions(history: History) -> list[Record]:
    """Returns the stuck revisions, newest first. A rollback ignores the lock, so there can be several."""
    return list(takewhile(lambda record: record.status not in _SETTLED, history.newest_first()))


def unlocked_from(record: Record) -> str:
    """Returns the status in which `unlock` found this revision. Empty for one that it did not mark failed."""
    description = str(record.payload["info"].get("description"))
    return description.removeprefix(MARKED_FAILED) if description.startswith(MARKED_FAILED) else ""


def finish_uninstall(history: History, commands: Commands) -> list[str]:
    """Returns the remedy for an uninstall that did not finish, also once it is unlocked."""
    latest, release = history.latest, history.release
    if latest is None or "uninstalling" not in {latest.status, unlocked_from(latest)}:
        return []
    uninstall = ("uninstall", release.name)
    remedies = [f"to finish the uninstall: {commands.adopt(*uninstall, namespace=release.namespace)}"]
    if any("pre-delete" in hook.events for hook in latest.hooks):
        skip = commands.adopt(*uninstall, "--no-hooks", namespace=release.namespace)
        remedies.append(f"or, if its pre-delete hook cannot pass: {skip}")
    return remedies


def check_corruption(history: History, commands: Commands) -> list[Finding]:
    return [_corrupt(history, record, commands) for record in reversed(history.records) if record.corruption]


def check_lock(history: History, commands: Commands, *, must_wait: bool = False) -> list[Finding]:
    """Reports a stuck revision. `must_wait` leaves out the plain `unlock`, which a running Helm would block."""
    if not (stuck := stuck_revisions(history)):
        return []
    release, top = history.release, stuck[0]
    if top.status.startswith("pending-"):
        code, effect = Code.PENDING_RELEASE, "Helm takes that for an operation in progress, and refuses to deploy"
    elif top.status == "uninstalling":
        code, effect = Code.PENDING_RELEASE, "an uninstall has not finished"
    else:
        code, effect = Code.NO_DEPLOYED_REVISION, "Helm cannot upgrade from that status"
    unlock = commands.confirmed("release", "unlock", release.name, namespace=release.namespace)
    remedy = "" if must_wait else f"to mark it failed: {unlock}"
    return [blocker(code, f"revision {top.revision} is {top.status}: {effect}", remedy)]


def check_deployed(history: History, commands: Commands) -> list[Finding]:
    """Says nothing where a lock or a corrupt record is the reason."""
    latest = history.latest
    if latest is None or latest is not history.records[-1] or latest.status not in _SETTLED - {"deployed"}:
        return []
    if latest.status == "uninstalled":
        return [_uninstalled(latest, commands)]
    if history.deployed:
        return []
    release = history.release
    if latest.status == "failed":
        message = f"revision {latest.revision} failed and none is deployed. Helm can upgrade from it, but not install"
        return [note(Code.NO_DEPLOYED_REVISION, message, deploy_remedy(history, commands))]
    message = (
        f"the newest revision, {latest.revision}, is superseded, so the record of a later one was deleted. "
        "An upgrade would leave behind the objects that only the deleted revision listed"
    )
    restore = commands.confirmed("release", "restore", "FILE", namespace=release.namespace)
    remedies = (
        f"with a backup: {restore}",
        f"to go back to revision {latest.revision}: {rollback_command(latest, commands)}",
    )
    return [blocker(Code.NO_DEPLOYED_REVISION, message, *remedies, deploy_remedy(history, commands))]


def check_deploy(history: History, verb: DeployVerb, commands: Commands, *, replace: bool = False) -> list[Finding]:
    """Returns what makes Helm refuse this command, for a release that has records.

    `replace` is the flag of `install`.
    """
    latest = history.latest
    next_revision = latest.revision + 1 if latest else 1
    # Helm cannot see a corrupt record, and trips over its name. Where it can see none at all, upgrade gives up.
    in_the_way = [
        record
        for record in history.records
        if record.corruption and (record.revision == next_revision or (latest is None and verb != "install"))
    ]
    findings = [_corrupt(history, record, commands) for record in in_the_way]
    if latest is None:
        return findings
    if verb == "install":
        is_free = replace and latest.status in {"failed", "uninstalled"}
        return (
            findings
            if is_free
            else [*findings, *check_lock(history, commands), _name_in_use(history, latest, commands)]
        )
    if latest.status.startswith("pending-") or (latest.status not in _SETTLED and not history.deployed):
        findings += check_lock(history, commands)
    if latest.status == "uninstalled" and verb == "upgrade" and not history.deployed:
        findings.append(_uninstalled(latest, commands))
    return findings


def deploy_remedy(history: History, commands: Commands) -> str:
    release = history.release
    return (
        "to deploy, with your values and flags added: "
        f"{commands.adopt('upgrade', '--install', release.name, 'CHART', namespace=release.namespace)}"
    )


def _corrupt(history: History, record: Record, commands: Commands) -> Finding:
    release, latest, revision = history.release, history.latest, str(record.revision)
    if latest is None:
        effect = "No revision is readable, so Helm finds no release"
    elif record.revision > latest.revision:
        effect = (
            f"Helm sees only revision {latest.revision}, and fails with `already exists` when a deploy reaches "
            "this revision's number"
        )
    else:
        effect = "Helm cannot roll back to it, and an uninstall leaves it behind, where it blocks the name"
    problem = record.corruption.problem if record.corruption else ""
    restore = commands.confirmed("release", "restore", "FILE", "--revision", revision, namespace=release.namespace)
    delete = commands.confirmed(
        "release", "unlock", release.name, "--delete", "--revision", revision, namespace=release.namespace
    )
    return blocker(
        Code.CORRUPT_RECORD,
        f"the record of revision {revision} is corrupt: {problem}. {effect}",
        f"with a backup: {restore}",
        f"without one, delete it (undo brings it back): {delete}",
    )


def _uninstalled(latest: Record, commands: Commands) -> Finding:
    if marked := BEING_RENAMED.match(latest.description):
        words, namespace = ("release", "rename", latest.release.name, marked["new"]), latest.release.namespace
        message = f"the release is being renamed to {marked['new']}, and that has not finished"
        return blocker(
            Code.UNFINISHED_MOVE, message, f"to finish it: {commands.confirmed(*words, namespace=namespace)}"
        )
    release = latest.release
    replace = commands.helm("install", "--replace", release.name, "CHART", namespace=release.namespace)
    return blocker(
        Code.NO_DEPLOYED_REVISION,
        "it was uninstalled with --keep-history, so Helm refuses a plain install and a plain upgrade",
        f"to bring back revision {latest.revision}: {rollback_command(latest, commands)}",
        f"to install it afresh, with your values and flags added: {replace}",
        f"to drop the history: {commands.adopt('uninstall', release.name, namespace=release.namespace)}",
    )


def _name_in_use(history: History, latest: Record, commands: Commands) -> Finding:
    if latest.status == "uninstalled":
        return _uninstalled(latest, commands)
    code = Code.OTHER_RELEASE if history.deployed else Code.NO_DEPLOYED_REVISION
    message = f"the name is in use (revision {latest.revision}, {latest.status}), so Helm refuses to install"
    return blocker(code, message, deploy_remedy(history, commands))


def rollback_with_volumes(record: Record, commands: Commands) -> str:
    words = ("rollback", record.release.name, str(record.revision), "--move-volumes")
    return commands.confirmed(*words, namespace=record.release.namespace)


def rollback_command(record: Record, commands: Commands) -> str:
    return commands.adopt("rollback", record.release.name, str(record.revision), namespace=record.release.namespace)
