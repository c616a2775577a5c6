"""Finds the release that a log is about, in echoed commands and in what Helm and its wrappers print."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from helm_adopt.helm.errors.clean_log import unescaped, without_colour, without_prefix

Hint = tuple[str | None, str | None]

_LONGEST_COMMAND = 8000
_MOST_CANDIDATES = 200
_NAME = r"[a-z0-9](?:[a-z0-9.-]{0,61}[a-z0-9])?"
_STARTS = re.compile(r"""helm(?=\d?(?:\.exe)?["']?[ \t])|elease(?=[ =])""")
_SENTENCES = [
    re.compile(pattern)
    for pattern in (
        rf"""elease ["']+(?P<name>{_NAME})["']+ does not exist\. Installing""",
        rf"elease (?P<namespace>{_NAME})/(?P<name>{_NAME}?)(?:\.v\d+)? with chart",  # Flux
        rf"elease=(?P<name>{_NAME}), chart=[^\s,]+(?:, namespace=(?P<namespace>{_NAME}))?",  # helmfile
        rf"elease (?P<name>{_NAME}) failed, and has been",
    )
]
_HELMFILE_FAILURES = re.compile(rf"FAILED RELEASES:\s*NAME .*\n((?:{_NAME} .*\n)+)")
_OPENING_QUOTE = re.compile(r"""(\\*["'])[^\s"']*\Z""")
_WORD = re.compile(r"""\$\{\{.*?\}\}|(?:\$\([^)]*\)|"[^"]*"|'[^']*'|[^\s"'])+|["']""")
_COMMAND_END = re.compile(r"""[|;&#"']|\d?[<>]""")
_CONTINUED = ("\\", "`", "^")
_POSITIONALS = {"install": 2, "upgrade": 2, "rollback": 1, "uninstall": 1, "delete": 1, "status": 1, "history": 1}
_SWITCHES = re.compile(
    r"""-[ig]|--(?:install|atomic|debug|devel|dry-run|wait(?:-for-jobs)?|force(?:-\w+)?|replace|verify|generate-name
    |(?:create|cleanup|dependency|disable|enable|hide|insecure|keep|no|pass|plain|recreate|render|reset|reuse|rollback
    |skip|take|ignore|kube-insecure|show)-[\w-]+)""",
    re.VERBOSE,
)
_SUCCESS = ("STATUS: deployed", "Happy Helming")
_PROSE = frozenset({"failed", "fails", "succeeded", "completed", "finished", "command"})


def nearest_hint(text: str, failure: int | None) -> Hint:
    """Returns the last hint before the failure, or else the first after it.

    A command that went on to succeed is no hint.
    """
    position = failure or len(text)
    success = max(text.rfind(words, 0, failure or 0) for words in _SUCCESS)
    starts = [match.start() for match in _STARTS.finditer(text)]
    earlier = (start for start in reversed(starts) if success < start < position)
    later = (start for start in starts if start >= position)
    for candidates in (earlier, later):
        hints = _hints(text, islice(candidates, _MOST_CANDIDATES))
        if first := next(hints, None):
            name, namespace = first
            # Helm's own sentence names no namespace, but the command before it may.
            other_name, other_namespace = next((hint for hint in hints if hint != first), (None, None))
            if name and not namespace and other_name in (name, None):
                namespace = other_namespace
            return name, namespace
    return None, None


def failed_in_helmfile(text: str) -> list[str]:
    """Returns the releases in helmfile's table of failures. It prints the error of only the first."""
    return [row.split()[0] for table in _HELMFILE_FAILURES.findall(without_colour(text)) for row in table.splitlines()]


def _hints(text: str, starts: Iterable[int]) -> Iterator[Hint]:
    for start in starts:
        rest = text[start : start + _LONGEST_COMMAND]
        if not rest.startswith("helm"):
            hint = _from_sentence(_logical_line(rest))
        else:
            opener = _OPENING_QUOTE.search(text, max(0, start - 200), start)
            closer = opener and re.compile(rf"(?<!\\){re.escape(opener[1])}").search(rest, len("helm.exe' "))
            hint = _from_command(_logical_line(rest[: closer.start()] if closer and rest[4] == " " else rest))
        if hint:
            yield hint


def _logical_line(text: str) -> str:
    parts = []
    for line in text.split("\n"):
        parts.append(without_prefix(without_colour(line).rstrip()))
        if not parts[-1].endswith(_CONTINUED):
            break
        parts[-1] = parts[-1][:-1]
    return unescaped(" ".join(parts)).partition("\f")[0]


def _from_sentence(line: str) -> Hint | None:
    for sentence in _SENTENCES:
        if match := sentence.match(line):
            return match["name"], match.groupdict().get("namespace")
    return None


def _from_command(line: str) -> Hint | None:
    """Returns what a command says; its names may be unknown, as when they are variables. None for other text."""
    words = iter(_WORD.findall(line.partition(" ")[2]))
    positionals: list[str] = []
    namespace = ""
    has_flags = False
    for word in words:
        is_quoted = len(word) > 1 and word[0] in "\"'"
        if _COMMAND_END.match(word) and (not is_quoted or word[1] in ",.}]) "):
            break
        flag, equals, value = word.strip("\"'").partition("=")
        if not flag.startswith("-"):
            positionals.append(word.strip("\"';"))
        elif flag.startswith("-n") and len(flag) > 2:
            namespace = flag[2:]
        elif not _SWITCHES.fullmatch(flag):
            value = value if equals else next(words, "")
            namespace = value.strip("\"';") if flag in ("-n", "--namespace") else namespace
        has_flags = has_flags or flag.startswith("-")
        if word.endswith(";"):
            break
    while positionals and positionals[0] in ("diff", "secrets", "adopt"):  # plugins that wrap a Helm command
        del positionals[0]
    verb, *arguments = positionals or [""]
    if verb not in _POSITIONALS or not arguments or arguments[0] in _PROSE:
        return None
    if not has_flags and len(arguments) > _POSITIONALS[verb] + (verb == "rollback"):
        return None
    name = arguments[0] if len(arguments) >= _POSITIONALS[verb] else ""
    return _valid(name), _valid(namespace)


def _valid(name: str) -> str | None:
    return name if re.fullmatch(_NAME, name) else None
