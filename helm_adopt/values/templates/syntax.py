"""Parses Go templates far enough to see which values they use. Helm alone renders them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

ACTION = re.compile(r'\{\{-?\s*(/\*.*?\*/|(?:"(?:\\.|[^"\\\n])*"|`[^`]*`|\'"\'|[^"`])*?)\s*-?\}\}', re.DOTALL)
_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|`[^`]*`|\)[\w.]*|[(|]|[^\s()|"`]+')
_VARIABLES = re.compile(r"(\$\w*)(?:\s*,\s*(\$\w*))?\s*(:?=)")
_KEYWORD = re.compile(r"(else\s+if|else\s+with|else|if|with|range|define|block|end)\b")
_CONSTANTS = {"true": True, "false": False, "nil": None}


@dataclass(frozen=True)
class Constant:
    value: Any


@dataclass(frozen=True)
class Access:
    base: str | Expression  # ".", a variable, or what stood in parentheses
    keys: tuple[str, ...]


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple[Expression, ...]  # what was piped in comes last


Expression = Constant | Access | Call


@dataclass
class Action:
    """One pair of braces. That of an `if`, `with`, `range` or `else` has a body."""

    keyword: str
    expression: Expression
    place: tuple[str, int]  # the file and the line
    variables: tuple[str, ...] = ()
    declares: bool = False
    body: list[str | Action] = field(default_factory=list)
    otherwise: Action | None = None


Body = list[str | Action]


def parse_template(text: str, file: str, definitions: dict[str, Body]) -> Body:
    """Returns the file's body, and adds what it defines. Bad syntax is left for Helm to report."""
    top: Body = []
    open_blocks: list[Action] = []
    done, line = 0, 1
    for match in ACTION.finditer(text):
        body = open_blocks[-1].body if open_blocks else top
        body.append(text[done : match.start()])
        line += text.count("\n", done, match.start())
        action = _action(match[1], (file, line))
        line, done = line + match[0].count("\n"), match.end()
        if match[1].startswith("/*"):
            continue
        if action.keyword == "end":
            del open_blocks[-1:]
        elif action.keyword.startswith("else") and open_blocks:
            action.keyword = action.keyword.split()[-1]
            open_blocks[-1].otherwise = action
            open_blocks[-1] = action
        elif action.keyword in {"define", "block"}:
            name = action.expression
            definitions[str(name.value) if isinstance(name, Constant) else ""] = action.body
            open_blocks.append(action)
        else:
            body.append(action)
            open_blocks += [action] if action.keyword else []
    top.append(text[done:])
    return top


def _action(text: str, place: tuple[str, int]) -> Action:
    keyword = _KEYWORD.match(text)
    rest = text[keyword.end() :].lstrip() if keyword else text
    variables = _VARIABLES.match(rest)
    tokens = _TOKEN.findall(rest[variables.end() :] if variables else rest)
    names = tuple(filter(None, variables.group(1, 2))) if variables else ()
    expression = _pipeline(tokens[::-1])
    return Action(keyword[1] if keyword else "", expression, place, names, bool(variables and variables[3] == ":="))


def _pipeline(tokens: list[str]) -> Expression:
    """Takes tokens from the end of the list, up to a closing parenthesis."""
    piped: list[Expression] = []
    while True:
        terms = []
        while tokens and tokens[-1][0] not in "|)":
            terms.append(_term(tokens))
        first = terms[0] if terms else Constant(None)
        if isinstance(first, Call) and not first.arguments:
            first = Call(first.function, (*terms[1:], *piped))
        piped = [first]
        if not tokens or tokens[-1] != "|":
            return first
        tokens.pop()


def _term(tokens: list[str]) -> Expression:
    token = tokens.pop()
    if token == "(":
        inner = _pipeline(tokens)
        keys = tuple(tokens.pop().split(".")[1:]) if tokens else ()
        return Access(inner, keys) if keys else inner
    if token[0] in '"`':
        return Constant(token[1:-1])
    if token[0] in ".$":
        base, *names = token.split(".")
        return Access(base or ".", tuple(filter(None, names)))
    if token in _CONSTANTS:
        return Constant(_CONSTANTS[token])
    return Constant(int(token)) if re.fullmatch(r"-?[0-9]{1,18}", token) else Call(token, ())
