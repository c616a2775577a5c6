"""Helm's errors since 3.0 about an object or a field that is someone else's."""

from __future__ import annotations

import re

from helm_adopt.helm.errors.clean_log import BREAK, phrase
from helm_adopt.helm.errors.patterns import (
    API_VERSION,
    FIELD_PART,
    KIND,
    LABEL,
    NAME,
    NAME_CHARACTERS,
    OBJECT,
    QUOTE,
    QUOTES,
    Wordings,
    before,
    last_token,
    name_and_group,
    pattern,
    token,
    unique,
    whole,
)
from helm_adopt.helm.errors.values import (
    FieldConflictError,
    HelmError,
    OwnershipError,
    UnreadableObjectError,
)

WORDINGS = Wordings()

_SUBJECT = pattern(
    rf"(?:(?:`install:`|`update:`)(?P<kind>{KIND})|\b(?P<bare_kind>[A-Z][A-Za-z0-9]{{0,62}}))"
    rf"{OBJECT}(?P<namespace>{LABEL})?{QUOTES}\Z"
)
_CLAUSES_START = pattern("`into the current release: invalid ownership metadata`")
_VALUE = (
    rf"""(?:{QUOTE}(?P<value>(?:(?!\.\.\.)[^"'; …]){{0,300}}|[^"';\n\r\f]{{0,300}}){QUOTE}"""
    r"|(?P<bare_value>\w[\w.-]{0,62})(?![\w.-])(?<!\.))\s*"
)
_CLAUSE = pattern(
    rf";\s*(?:`label`|`annotation`)`validation error:`(?P<missing>`missing`)?`key`{QUOTES}"
    r"(?:`app.kubernetes.io/managed-by`|`meta.helm.sh/release-`(?:(?P<namespace>`namespace`)|(?P<name>`name`)))"
    rf"{QUOTES}(?(missing)`: must be set to`|`must equal`)" + _VALUE
)
_CURRENT_VALUE = pattern("`: current value is`" + _VALUE)
_CUT_SHORT = re.compile(r";|\.\.\.|…|[\[(<]\s*(?:\.\.\.|…|truncated)")
_VALID_RELEASE = re.compile(r"[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?")


@WORDINGS.reader("exists and cannot be imported", "`exists and cannot be imported`")
def _ownership(match: re.Match[str]) -> HelmError | None:
    subject = before(match, _SUBJECT)
    if not subject:
        return None
    wanted, complete = _clauses(match.string, match.end(), quoted='"' in subject[0] or "'" in subject[0])
    kind, name, namespace = subject["kind"] or subject["bare_kind"], subject["name"], subject["namespace"]
    return OwnershipError(
        whole(kind), whole(name), whole(namespace), None, wanted.get("name"), wanted.get("namespace"), complete
    )


def _clauses(text: str, position: int, quoted: bool) -> tuple[dict[str, str], bool]:
    """Returns the wanted values, and whether the message was read to its end."""
    wanted: dict[str, str] = {}
    last = _CLAUSES_START.match(text, position)
    legible = True

    def with_value(wording: re.Pattern[str], start: int) -> re.Match[str] | None:
        # In a message that has its quotes, a bare word is the log's next line.
        found = wording.match(text, start)
        return None if found and found["bare_value"] and quoted else found

    while last and (clause := with_value(_CLAUSE, last.end())):
        value = "".join((clause["value"] or clause["bare_value"] or "").split())
        if key := "namespace" if clause["namespace"] else "name" if clause["name"] else "":
            if _VALID_RELEASE.fullmatch(value):
                wanted[key] = value
            else:  # masked by a CI system
                legible = False
        elif value != "Helm":
            legible = False
        if key == "namespace":  # always the last clause
            return wanted, legible
        last = clause if clause["missing"] else with_value(_CURRENT_VALUE, clause.end())
    if not last or last.re is _CLAUSES_START:
        return wanted, False
    return wanted, legible and not _CUT_SHORT.match(text, last.end())


@WORDINGS.reader(
    "xisting resource conflict",
    rf"[Ee]\s*`xisting resource conflict: kind:`(?P<kind>{KIND})\s*`, namespace:`(?P<namespace>{LABEL})?\s*"
    rf"`, name:`(?P<name>{last_token(NAME_CHARACTERS)})",
)
def _ownership_3_0(match: re.Match[str]) -> HelmError:
    return OwnershipError(whole(match["kind"]), whole(match["name"]).rstrip(".:"), whole(match["namespace"]))


@WORDINGS.reader(
    "xisting resource conflict",
    rf"[Ee]\s*`xisting resource conflict: namespace:`(?P<namespace>{LABEL})?\s*`, name:`(?P<name>{NAME})\s*"
    rf"`, existing_kind:`(?P<version>{API_VERSION})\s*`, Kind=`(?P<kind>{KIND})\s*,",
)
def _ownership_3_1(match: re.Match[str]) -> HelmError:
    group = whole(match["version"]).rpartition("/")[0]
    return OwnershipError(whole(match["kind"]), whole(match["name"]), whole(match["namespace"]), group)


@WORDINGS.reader(
    "could not get information",
    rf"`could not get information about the resource`"
    rf"""(?:(?P<kind>{KIND}){OBJECT}(?P<namespace>{LABEL})?{QUOTES})?:""",
)
def _unreadable(match: re.Match[str]) -> HelmError:
    return UnreadableObjectError(whole(match["kind"]), whole(match["name"]), whole(match["namespace"]))


_MANAGER = pattern(
    rf"""\s*`conflict`(?:`s`)?`with`{QUOTE}(?P<manager>[^"']{{1,300}}){QUOTE}"""
    rf"(?:`with subresource`{QUOTES}{token('a-z')}{QUOTES})?"
    rf"(?:`using`{API_VERSION}\s*)?(?:`at`[-\d\sT:]{{19,24}}Z\s*)?:"
)
_NEXT_ITEM = rf"(?:-\s+\.|{phrase('conflicts with')})"
_FIELD = re.compile(
    rf"\s*(?:-\s*)?(?P<field>\.{FIELD_PART}{{0,600}}"
    rf"""(?:(?:\r|\n(?={FIELD_PART}{{1,600}}\s+{_NEXT_ITEM}))(?!{_NEXT_ITEM}){FIELD_PART}{{1,600}}(?=["']|{BREAK}|\s&))*)"""
)


@WORDINGS.reader(
    "occurred while applying",
    rf"`conflict occurred while applying object`(?P<namespace>{LABEL})?\s*/\s*(?P<name_and_group>[^/,]{{1,600}})/\s*"
    rf"{token('a-z0-9')}\s*`, Kind=`(?P<kind>{KIND})\s*:\s*(?P<apply>`Apply failed with`[\d\s]+`conflict`(?:`s`)?:)?"
    rf"(?P<other_cause>`Operation cannot`)?",
)
def _field_conflict(match: re.Match[str]) -> HelmError | None:
    if match["other_cause"]:  # a stale resourceVersion is a conflict to Helm, too
        return None
    managers, fields = [], []
    text, position = match.string, match.end()
    while manager := _MANAGER.match(text, position):
        managers.append(whole(manager["manager"]))
        position = manager.end()
        while field := _FIELD.match(text, position):
            fields.append(whole(field["field"]).rstrip(".:"))
            position = field.end()
    name, group = name_and_group(match["name_and_group"])
    kind, namespace = whole(match["kind"]), whole(match["namespace"])
    return FieldConflictError(kind, name, namespace, group, unique(managers), unique(filter(None, fields)))
