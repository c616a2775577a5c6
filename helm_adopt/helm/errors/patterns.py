"""The parts from which the wordings are built. They read text that clean_log has cleaned."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from helm_adopt.helm.errors.clean_log import BREAK, phrase
from helm_adopt.helm.errors.values import HelmError

_T = TypeVar("_T")
_Reader = Callable[[re.Match[str]], HelmError | None]


@dataclass(frozen=True, slots=True)
class Wording:
    key: str  # a short phrase that each such message holds
    pattern: re.Pattern[str]
    read: _Reader


class Wordings(list[Wording]):
    def reader(self, key: str, template: str = "") -> Callable[[_Reader], _Reader]:
        """Registers the decorated function as the reader of a template, or else of the key itself."""

        def register(read: _Reader) -> _Reader:
            self.append(Wording(key, pattern(template or f"`{key}`"), read))
            return read

        return register


def pattern(template: str) -> re.Pattern[str]:
    """Returns a regular expression in which `words` stand for that phrase, however it is wrapped."""
    return re.compile(re.sub("`([^`]+)`", lambda match: rf"{phrase(match[1])}\s*", template))


def token(characters: str, first: str = "") -> str:
    return rf"[{first or characters}](?:{BREAK}{{0,3}}[{characters}]){{0,253}}"


def last_token(characters: str) -> str:
    """Returns a word that no quote closes. It goes on in the next line only if it was cut and nothing else is there."""
    return rf"""[{characters}]{{1,253}}(?:\r[{characters}]{{1,253}}(?=["']|{BREAK})){{0,8}}"""


QUOTES = r"""["'\s]{0,12}"""  # quotes may be doubled, changed or lost
QUOTE = r"""["'](?:\s{0,3}["'])?\s{0,3}"""
KIND = token("A-Za-z0-9", first="A-Z")
NAME_CHARACTERS = r"\w.:@*+=~-"
NAME = rf"""(?:{token(NAME_CHARACTERS)}|(?<=")[^"\s][^"\n\r\f]{{0,252}}(?="))"""
LABEL = token("a-z0-9*-")
RELEASE = token("a-z0-9.-", first="a-z0-9")
API_VERSION = token("a-z0-9./-")
OBJECT = rf"""(?=["'\s]){QUOTES}(?P<name>{NAME}){QUOTES}`in namespace`{QUOTES}"""
FIELD_PART = r"""(?:[^\s"',;<>\[\]]|\[[^\]\[]{0,300}\])"""
_LOOK_BACK = 900


def whole(wrapped: str | None) -> str:
    return re.sub(BREAK, "", wrapped or "")


def before(match: re.Match[str], lead: re.Pattern[str]) -> re.Match[str] | None:
    return lead.search(match.string, max(0, match.start() - _LOOK_BACK), match.start())


def name_and_group(text: str) -> tuple[str, str]:
    """Splits at the one space, or else at the wrap that took its place."""
    if " " in text:
        name, _, group = text.rpartition(" ")
        return whole(name).strip(), whole(group)
    splits = [(whole(text[: wrap.start()]), whole(text[wrap.end() :])) for wrap in re.finditer(BREAK, text)]
    plain_groups = ("apps", "autoscaling", "batch", "extensions", "policy")
    likely = [split for split in splits if split[1] in plain_groups or "." in split[1].strip(".")]
    return (likely[-1:] or splits[-1:] or [(text, "")])[0]


def unique(items: Iterable[_T]) -> tuple[_T, ...]:
    return tuple(dict.fromkeys(items))
