"""Tells a command's name from a release's name, for a command line that leaves out `objects`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import typer

from helm_adopt.cli.invocation import Invocation
from helm_adopt.model.errors import AdoptError

# These names were valid as a release's name before they were commands, and still are.
ALSO_RELEASE_NAMES = frozenset({"rollback", "uninstall", "scan", "values", "chart"})


def is_adoption(default_command: Any, words: Sequence[str], invocation: Invocation) -> bool:
    """Says whether words that start with one of those names are a valid adoption into a release of that name."""
    try:
        given = default_command.make_context(default_command.name, list(words), help_option_names=[]).params
    except (typer.TyperException, AdoptError):
        return False
    objects = (given["words"] or ())[1:]
    if given["all_conflicts"] or (objects and "/" in objects[0]):
        return True
    if given["selector"] is not None:
        return len(objects) == 1
    return len(objects) > 1 and _names_live_objects(invocation, objects, given["object_namespace"])


def _names_live_objects(invocation: Invocation, words: Sequence[str], namespace: str) -> bool:
    """Tells `KIND NAME` from `RELEASE CHART` or `RELEASE REVISION`, which only the cluster can."""
    from helm_adopt.kube.references import resolve_references

    session = invocation.session
    try:
        refs = resolve_references(session.cluster.discovery, words, namespace or session.namespace)
    except AdoptError:
        return False
    found = session.cluster.get_many(refs, metadata_only=True)
    return all(ref in found.found for ref in refs)
