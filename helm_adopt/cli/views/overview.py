"""What a deploy does to whole objects: which it creates, changes and deletes, and which take the place of others."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from helm_adopt.cli.console import Line, Style, printable
from helm_adopt.cli.views.changes import STYLES, field_lines, is_routine, routine_lines
from helm_adopt.cli.views.plan import PlanView
from helm_adopt.cli.wrapping import wrapped
from helm_adopt.model.commands import counted, listed
from helm_adopt.model.refs import Ref

_WIDTH_OF_NAMES = 80
_MOST_NAMES_OF_A_KIND, _MOST_SINGLE_LINES = 6, 6


def overview_lines(view: PlanView) -> Iterator[Line]:
    """Yields each change that has no diff in sight, with the deletions last."""
    deploy, entries = view.deploy, {entry.ref: entry for entry in view.plan.entries}
    yield from routine_lines(view)
    yield from _listing(view, "+", "Helm creates {}", deploy.create, names_all=False)
    unseen = [each for each in entries.values() if view.is_markdown or not view.shows_preview(each)]
    changed = [
        each.ref
        for each in unseen
        if each.preview and not (each.restarts_pods or view.is_markdown or all(map(is_routine, each.preview.changes)))
    ]
    unanswered = (ref for ref in deploy.change if not (entries[ref].preview or entries[ref].findings))
    yield from _listing(view, "~", "Helm changes {}", [*changed, *unanswered])
    yield from _listing(view, "~", "Helm restarts {}", [each.ref for each in unseen if each.restarts_pods])
    yield from _hook_lines(view)
    yield from (
        Line(f"~ {old} becomes {new if new.namespace == old.namespace else new.located}", Style.YELLOW)
        for old, new in deploy.successors.items()
    )
    yield from _listing(view, "-", "this command deletes {}", [each.ref for each in unseen if each.is_deleted])
    yield from _listing(view, "-", "Helm deletes {} to run a hook of that name", view.replaced_hooks)
    yield from _listing(view, "-", "Helm deletes {}", deploy.delete)
    by_root = defaultdict(list)
    for ref, root in deploy.dependents.items():
        by_root[root].append(ref)
    for root, refs in by_root.items():
        yield from _listing(view, "-", f"Kubernetes deletes {{}} with {root}", refs)


def _hook_lines(view: PlanView) -> Iterator[Line]:
    """Yields each diff once, under the hooks that have it."""
    groups = defaultdict(list)
    for ref, changes in view.deploy.new_hooks.items():
        lines = tuple(field_lines(view, changes))
        what = "a new hook" if not changes else "a changed hook" if lines else "a hook with new labels or checksums"
        groups[what, () if view.is_deploys_log else lines].append(ref)
    for (what, diff), refs in groups.items():
        if refs[1:]:
            yield Line(f"~ {counted(len(refs), 'object')}, each {what}", STYLES["~"])
            yield from names_by_kind(refs, names_all=view.is_verbose)
        else:
            yield from _listing(view, "~", what, refs)
        yield from diff


def _listing(view: PlanView, sign: str, act: str, refs: Sequence[Ref], *, names_all: bool = True) -> list[Line]:
    if len(refs) > _MOST_SINGLE_LINES and not view.is_verbose:
        heading = Line(f"{sign} {act.replace('{}', counted(len(refs), 'object'), 1)}", STYLES[sign])
        return [heading, *names_by_kind(refs, names_all=names_all)]
    act = act.replace("{}", "it", 1)
    return [Line(f"{sign} {ref}  {ref.namespace or 'cluster-scoped'}    ({act})", STYLES[sign]) for ref in refs]


def names_by_kind(refs: Sequence[Ref], *, names_all: bool) -> Iterator[Line]:
    by_kind = defaultdict(list)
    is_spread = len({ref.namespace for ref in refs} - {""}) > 1
    for ref in refs:
        where = f" in {ref.namespace}" if is_spread and ref.namespace else ""
        by_kind[str(ref).partition("/")[0] + where].append(ref.name)
    for kind, names in by_kind.items():
        text = printable(f"  {kind}: {listed(sorted(names), len(names) if names_all else _MOST_NAMES_OF_A_KIND)}")
        yield from (Line(row, Style.BOLD) for row in wrapped(text, _WIDTH_OF_NAMES, keeps_words=True))
