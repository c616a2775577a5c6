"""Helm's error messages since 3.0, and what each one says. The patterns read text that log_text has cleaned."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeVar

from helm_adopt.helm.errors.clean_log import BREAK, phrase


@dataclass(frozen=True, slots=True)
class OwnershipError:
    kind: str
    name: str
    namespace: str  # empty when cluster-scoped
    group: str | None = None  # only Helm 3.1 names it
    release_name: str | None = None  # the value that Helm wants
    release_namespace: str | None = None
    # True if an absent clause means that the object's present value is right. Not so in a message that was cut short.
    names_clauses: bool = False


@dataclass(frozen=True, slots=True)
class FieldConflictError:
    kind: str
    name: str
    namespace: str
    group: str
    managers: tuple[str, ...]
    fields: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class UnreadableObjectError:
    """Starts like an ownership error, but Helm could not even read the object. Before 3.8 all fields may be empty."""

    kind: str
    name: str
    namespace: str


class StuckCause(Enum):
    OPERATION_IN_PROGRESS = "operation-in-progress"
    RELEASE_NOT_FOUND = "release-not-found"
    NO_DEPLOYED_RELEASES = "no-deployed-releases"
    REMOVED_API = "removed-api"  # in the stored manifest
    UNSERVED_API = "unserved-api"  # in the new chart, or in the target of a rollback
    NAME_IN_USE = "name-in-use"
    ROLLBACK_MISSES_OBJECT = "rollback-misses-object"
    RECORD_TOO_LARGE = "record-too-large"
    DELETE_FAILED = "delete-failed"


@dataclass(frozen=True, slots=True)
class ReleaseError:
    cause: StuckCause
    release_name: str | None = None
    release_namespace: str | None = None
    apis: tuple[tuple[str, str], ...] = ()  # apiVersion and kind, for REMOVED_API and UNSERVED_API
    object_kind: str | None = None  # for ROLLBACK_MISSES_OBJECT
    object_name: str | None = None


HelmError = OwnershipError | FieldConflictError | UnreadableObjectError | ReleaseError


@dataclass(frozen=True, slots=True)
class Wording:
    key: str  # a short phrase that each such message holds
    pattern: re.Pattern[str]
    read: Callable[[re.Match[str]], HelmError | None]


WORDINGS: list[Wording] = []

_T = TypeVar("_T")

_Reader = Callable[[re.Match[str]], HelmError | None]


def _pattern(template: str) -> re.Pattern[str]:
    """Returns a regular expression in which `words` stand for that phrase, however it is wrapped."""
    return re.compile(re.sub("`([^`]+)`", lambda match: rf"{phrase(match[1])}\s*", template))


def _wording(key: str, template: str) -> Callable[[_Reader], _Reader]:
    def register(read: _Reader) -> _Reader:
        WORDINGS.append(Wording(key, _pattern(template), read))
        return read

    return register


def _token(characters: str, first: str = "") -> str:
    return rf"[{first or characters}](?:{BREAK}{{0,3}}[{characters}]){{0,253}}"


def _last_token(characters: str) -> str:
    """Returns a word that no quote closes. It goes on in the next line only if it was cut and nothing else is there."""
    return rf"""[{characters}]{{1,253}}(?:\r[{characters}]{{1,253}}(?=["']|{BREAK})){{0,8}}"""


_Q = r"""["'\s]{0,12}"""  # quotes may be doubled, changed or lost
_QUOTE = r"""["'](?:\s{0,3}["'])?\s{0,3}"""
_KIND = _token("A-Za-z0-9", first="A-Z")
_NAME_CHARACTERS = r"\w.:@*+=~-"
_NAME = rf"""(?:{_token(_NAME_CHARACTERS)}|(?<=")[^"\s][^"\n\r\f]{{0,252}}(?="))"""
_LABEL = _token("a-z0-9*-")
_RELEASE = _token("a-z0-9.-", first="a-z0-9")
_API_VERSION = _token("a-z0-9./-")
_OBJECT = rf"""(?=["'\s]){_Q}(?P<name>{_NAME}){_Q}`in namespace`{_Q}"""
_LOOK_BACK = 900


def _whole(wrapped: str | None) -> str:
    return re.sub(BREAK, "", wrapped or "")


def _before(match: re.Match[str], pattern: re.Pattern[str]) -> re.Match[str] | None:
    return pattern.search(match.string, max(0, match.start() - _LOOK_BACK), match.start())


_SUBJECT = _pattern(
    rf"(?:(?:`install:`|`update:`)(?P<kind>{_KIND})|\b(?P<bare_kind>[A-Z][A-Za-z0-9]{{0,62}}))"
    rf"{_OBJECT}(?P<namespace>{_LABEL})?{_Q}\Z"
)
_CLAUSES_START = _pattern("`into the current release: invalid ownership metadata`")
_VALUE = (
    rf"""(?:{_QUOTE}(?P<value>(?:(?!\.\.\.)[^"'; …]){{0,300}}|[^"';\n\r\f]{{0,300}}){_QUOTE}"""
    r"|(?P<bare_value>\w[\w.-]{0,62})(?![\w.-])(?<!\.))\s*"
)
_CLAUSE = _pattern(
    rf";\s*(?:`label`|`annotation`)`validation error:`(?P<missing>`missing`)?`key`{_Q}"
    r"(?:`app.kubernetes.io/managed-by`|`meta.helm.sh/release-`(?:(?P<namespace>`namespace`)|(?P<name>`name`)))"
    rf"{_Q}(?(missing)`: must be set to`|`must equal`)" + _VALUE
)
_CURRENT_VALUE = _pattern("`: current value is`" + _VALUE)
_CUT_SHORT = re.compile(r";|\.\.\.|…|[\[(<]\s*(?:\.\.\.|…|truncated)")
_VALID_RELEASE = re.compile(r"[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?")


@_wording("exists and cannot be imported", "`exists and cannot be imported`")
def _ownership(match: re.Match[str]) -> HelmError | None:
    subject = _before(match, _SUBJECT)
    if not subject:
        return None
    wanted, complete = _clauses(match.string, match.end(), quoted='"' in subject[0] or "'" in subject[0])
    kind, name, namespace = subject["kind"] or subject["bare_kind"], subject["name"], subject["namespace"]
    return OwnershipError(
        _whole(kind), _whole(name), _whole(namespace), None, wanted.get("name"), wanted.get("namespace"), complete
    )


def _clauses(text: str, position: int, quoted: bool) -> tuple[dict[str, str], bool]:
    """Returns the wanted values, and whether the message was read to its end."""
    wanted: dict[str, str] = {}
    last = _CLAUSES_START.match(text, position)
    legible = True

    def with_value(pattern: re.Pattern[str], start: int) -> re.Match[str] | None:
        # In a message that has its quotes, a bare word is the log's next line.
        found = pattern.match(text, start)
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


@_wording(
    "existing resource conflict",
    rf"`existing resource conflict: kind:`(?P<kind>{_KIND})\s*`, namespace:`(?P<namespace>{_LABEL})?\s*"
    rf"`, name:`(?P<name>{_last_token(_NAME_CHARACTERS)})",
)
def _ownership_3_0(match: re.Match[str]) -> HelmError:
    return OwnershipError(_whole(match["kind"]), _whole(match["name"]).rstrip(".:"), _whole(match["namespace"]))


@_wording(
    "existing resource conflict",
    rf"`existing resource conflict: namespace:`(?P<namespace>{_LABEL})?\s*`, name:`(?P<name>{_NAME})\s*"
    rf"`, existing_kind:`(?P<version>{_API_VERSION})\s*`, Kind=`(?P<kind>{_KIND})\s*,",
)
def _ownership_3_1(match: re.Match[str]) -> HelmError:
    group = _whole(match["version"]).rpartition("/")[0]
    return OwnershipError(_whole(match["kind"]), _whole(match["name"]), _whole(match["namespace"]), group)


@_wording(
    "could not get information",
    rf"`could not get information about the resource`"
    rf"""(?:(?P<kind>{_KIND}){_OBJECT}(?P<namespace>{_LABEL})?{_Q})?:""",
)
def _unreadable(match: re.Match[str]) -> HelmError:
    return UnreadableObjectError(_whole(match["kind"]), _whole(match["name"]), _whole(match["namespace"]))


_FIELD_PART = r"""(?:[^\s"',;<>\[\]]|\[[^\]\[]{0,300}\])"""
_MANAGER = _pattern(
    rf"""\s*`conflict`(?:`s`)?`with`{_QUOTE}(?P<manager>[^"']{{1,300}}){_QUOTE}"""
    rf"(?:`with subresource`{_Q}{_token('a-z')}{_Q})?(?:`using`{_API_VERSION}\s*)?(?:`at`[-\d\sT:]{{19,24}}Z\s*)?:"
)
_NEXT_ITEM = rf"(?:-\s+\.|{phrase('conflicts with')})"
_FIELD = re.compile(
    rf"\s*(?:-\s*)?(?P<field>\.{_FIELD_PART}{{0,600}}"
    rf"""(?:(?:\r|\n(?={_FIELD_PART}{{1,600}}\s+{_NEXT_ITEM}))(?!{_NEXT_ITEM}){_FIELD_PART}{{1,600}}(?=["']|{BREAK}|\s&))*)"""
)


@_wording(
    "occurred while applying",
    rf"`conflict occurred while applying object`(?P<namespace>{_LABEL})?\s*/\s*(?P<name_and_group>[^/,]{{1,600}})/\s*"
    rf"{_token('a-z0-9')}\s*`, Kind=`(?P<kind>{_KIND})\s*:\s*(?P<apply>`Apply failed with`[\d\s]+`conflict`(?:`s`)?:)?"
    rf"(?P<other_cause>`Operation cannot`)?",
)
def _field_conflict(match: re.Match[str]) -> HelmError | None:
    if match["other_cause"]:  # a stale resourceVersion is a conflict to Helm, too
        return None
    managers, fields = [], []
    text, position = match.string, match.end()
    while manager := _MANAGER.match(text, position):
        managers.append(_whole(manager["manager"]))
        position = manager.end()
        while field := _FIELD.match(text, position):
            fields.append(_whole(field["field"]).rstrip(".:"))
            position = field.end()
    name, group = _name_and_group(match["name_and_group"])
    kind, namespace = _whole(match["kind"]), _whole(match["namespace"])
    return FieldConflictError(kind, name, namespace, group, _unique(managers), _unique(filter(None, fields)))


def _name_and_group(text: str) -> tuple[str, str]:
    """Splits at the one space, or else at the wrap that took its place."""
    if " " in text:
        name, _, group = text.rpartition(" ")
        return _whole(name).strip(), _whole(group)
    splits = [(_whole(text[: wrap.start()]), _whole(text[wrap.end() :])) for wrap in re.finditer(BREAK, text)]
    plain_groups = ("apps", "autoscaling", "batch", "extensions", "policy")
    likely = [split for split in splits if split[1] in plain_groups or "." in split[1].strip(".")]
    return (likely[-1:] or splits[-1:] or [(text, "")])[0]


def _unique(items: Iterable[_T]) -> tuple[_T, ...]:
    return tuple(dict.fromkeys(items))


_FLUX_RELEASE = _pattern(
    rf"`for release`(?P<namespace>{_LABEL})\s*/\s*(?P<name>{_RELEASE})[.\sv\d]*?`with chart`[^:]*:[^:]*\Z"
)


def _stuck(match: re.Match[str], cause: StuckCause, name: str | None = None, **details: Any) -> ReleaseError:
    flux = _before(match, _FLUX_RELEASE)
    name = _whole(name or (flux and flux["name"])).rstrip(".")
    return ReleaseError(cause, name or None, _whole(flux["namespace"]) if flux else None, **details)


def _plain_wording(cause: StuckCause, key: str, template: str = "", name_before: str = "") -> None:
    before = _pattern(rf"{name_before}\Z") if name_before else None

    def read(match: re.Match[str]) -> HelmError:
        named = _before(match, before) if before else match
        return _stuck(match, cause, named.groupdict().get("release") if named else None)

    _wording(key, template or f"`{key}`")(read)


_NAMED = f"(?P<release>{_RELEASE})"
_plain_wording(StuckCause.OPERATION_IN_PROGRESS, "another operation", "`another operation (install/upgrade/rollback)`")
_plain_wording(StuckCause.RELEASE_NOT_FOUND, "release: not found", name_before=rf"`Release not loaded:`{_NAMED}\s*:\s*")
_plain_wording(StuckCause.RELEASE_NOT_FOUND, "no revision for release", rf"`no revision for release`{_QUOTE}{_NAMED}")
_plain_wording(
    StuckCause.NO_DEPLOYED_RELEASES, "has no deployed releases", name_before=rf"{_QUOTE}{_NAMED}\s*{_QUOTE}\s*"
)
_plain_wording(
    StuckCause.NAME_IN_USE, "name that is still in use", "`cannot re`(?:`-`)?`use a name that is still in use`"
)
_plain_wording(
    StuckCause.RECORD_TOO_LARGE,
    "Too long: m",
    rf"`sh.helm.release.v1.`{_NAMED}\s*`.v`[\d\s]+{_Q}`is invalid:`[^:]{{0,20}}`: Too long`",
)
_plain_wording(
    StuckCause.RECORD_TOO_LARGE,
    "create: failed to create",
    "`create: failed to create:`(?:`Request entity too large`|`etcdserver: request is too large`"
    "|`rpc error: code = ResourceExhausted desc = trying to send message larger`)",
)
_plain_wording(
    StuckCause.DELETE_FAILED,
    "failed to delete release",
    rf"`failed to delete release:`(?P<release>{_last_token('a-z0-9.-')})?",
)


_MISSING_KIND = _pattern(rf"(?:\b`no`|`original object`)(?P<kind>{_KIND})\s*\Z")


@_wording("with the name ", rf"`with the name`{_QUOTE}(?P<name>{_NAME})\s*{_QUOTE}(?:`not`)?`found`")
def _missing_object(match: re.Match[str]) -> HelmError | None:
    if not (subject := _before(match, _MISSING_KIND)):
        return None
    kind, name = _whole(subject["kind"]), _whole(match["name"])
    return _stuck(match, StuckCause.ROLLBACK_MISSES_OBJECT, object_kind=kind, object_name=name)


_NO_MATCH = _pattern(
    rf"`no matches for kind`{_Q}(?P<kind>{_KIND}){_Q}`in version`{_QUOTE}(?P<version>{_API_VERSION})\s*[\"']"
    "|(?P<next_message>`unable to build kubernetes`|`current release manifest contains`)"
)
_LONGEST_GAP = 900


def _apis(match: re.Match[str]) -> tuple[tuple[str, str], ...]:
    apis = []
    position = match.end()
    while (found := _NO_MATCH.search(match.string, position, position + _LONGEST_GAP)) and not found["next_message"]:
        if re.search(r"(?:^|/)v\d", version := _whole(found["version"])):
            apis.append((version, _whole(found["kind"])))
        position = found.end()
    return _unique(apis)


@_wording("contains removed kubernetes", "`current release manifest contains removed kubernetes api`")
def _removed_api(match: re.Match[str]) -> HelmError:
    return _stuck(match, StuckCause.REMOVED_API, apis=_apis(match))


@_wording(
    "unable to build kubernetes",
    r"`unable to build kubernetes object`(?:`s`)?(?:(?P<stored>`from current`|`for delet`|`for p`[a-z\s]{2,5}`-delete`)"
    r"|`from new`|`from release`|`for p`[a-z\s]{2,5}`-`(?:`install`|`upgrade`|`rollback`))",
)
def _unserved_api(match: re.Match[str]) -> HelmError | None:
    apis = _apis(match)  # without any, the manifest is invalid in some other way
    cause = StuckCause.REMOVED_API if match["stored"] else StuckCause.UNSERVED_API
    return _stuck(match, cause, apis=apis) if apis else None
