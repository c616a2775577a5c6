"""`--reuse-values` with `--from-release`: a release that has no values yet gets those of the old one."""

from __future__ import annotations

from helm_adopt.go_yaml.dump import dump_yaml
from helm_adopt.helm.flags import Flag, Flags
from helm_adopt.model.refs import Release
from helm_adopt.move.forget import no_such_release, readable_release
from helm_adopt.owners.releases import ReleaseLookup
from helm_adopt.session import Session

_REUSING = ("--reuse-values", "--reset-then-reuse-values")


def reuses_values(flags: Flags) -> bool:
    return any(map(flags.is_on, _REUSING)) and not flags.is_on("--reset-values")


def with_old_values(
    session: Session, new: Release, old: Release | None, flags: Flags, *, is_install: bool = False
) -> Flags:
    """Returns the flags with the old release's values as the first values file, so that the user's own win.

    The file has no name on disk. Once the new release exists, the flags keep Helm's meaning.
    """
    if old is None or not reuses_values(flags) or (not is_install and session.store.history(new).exists):
        return flags
    history = readable_release(ReleaseLookup(session).stored(old)).history
    record = history.base or history.latest
    if record is None:
        raise no_such_release(session, old)
    values = Flag("--values", session.helm.hold(dump_yaml(record.payload.get("config") or {}).encode()))
    kept = () if is_install else flags.only(_REUSING)  # `helm install` has no such flag
    return Flags((*kept, values, *flags.without(_REUSING)))
