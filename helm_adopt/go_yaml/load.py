"""Reads YAML and JSON as Helm does. No stock loader does, so this builds the values from libyaml's events."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from helm_adopt.go_yaml.scalars import ScalarError, as_text, key_text, plain_value, tagged_value
from helm_adopt.model.errors import AdoptError

DEPTH_LIMIT = 200
ALIAS_VALUE_LIMIT = 500_000
ALIAS_TEXT_LIMIT = 64 * 2**20

_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_NO_KEY, _MERGE_KEY = object(), object()


def load_documents(text: str, name: str = "the input") -> list[Any]:
    """Returns every document of a YAML stream, or every value of a JSON stream. Empty documents are left out."""
    return Loader(name).load(text)


def finite_float(text: str) -> float:
    """Parses a float for Python's JSON reader, which unlike Go's takes NaN, Infinity and 1e999."""
    if not math.isfinite(number := float(text)):
        raise ValueError("a number is not finite")
    return number


def nests_deeper(value: Any, limit: int) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limit):
        if not level:
            break
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
    return bool(level)


class Loader:
    """Loads the parts of one input. They share one allowance for aliases."""

    def __init__(self, name: str, *, keep_text: bool = False) -> None:
        """With `keep_text`, an unquoted scalar other than null stays text, until it is given to `typed`."""
        self.name = name
        self._plain = as_text if keep_text else plain_value
        self._aliased_values = 0
        self._aliased_text = 0

    def load(self, text: str, first_line: int = 1) -> list[Any]:
        json_failure = None
        try:
            if text.startswith(("{", "["), _skip_space(text, 0)):
                try:
                    return _load_json(text)
                except json.JSONDecodeError as error:  # it may still be YAML in flow style
                    json_failure = YamlError(error.msg.removesuffix(" at").removesuffix(" starting"), error.lineno - 1)
                except ValueError:
                    pass
            return self._load_yaml(text)
        except YamlError as refusal:
            furthest = json_failure if json_failure and json_failure.line > refusal.line else refusal
            raise AdoptError(
                f"cannot read {self.name}, line {first_line + furthest.line}: {furthest.problem}", furthest.next_step
            ) from None

    def _load_yaml(self, text: str) -> list[Any]:
        documents: list[Any] = []
        anchors: dict[str, Any] = {}
        outer: list[tuple[Any, Any, str | None]] = []
        parent: Any = documents
        key: Any = _NO_KEY
        for kind, event in events(text):
            try:
                if kind == "ScalarEvent":
                    tag = event.tag
                    if tag:
                        value = tagged_value(event.value, tag)
                    else:
                        value = event.value if event.style else self._plain(event.value)
                    if event.anchor:
                        anchors[event.anchor] = value
                    if value == "<<" and key is _NO_KEY and type(parent) is dict and not (event.style or tag):
                        key = _MERGE_KEY
                        continue
                elif kind in ("MappingStartEvent", "SequenceStartEvent"):
                    if len(outer) >= DEPTH_LIMIT:
                        raise _too_deep(event.start_mark.line)
                    outer.append((parent, key, event.anchor))
                    anchors.pop(event.anchor, None)
                    parent, key = {} if kind == "MappingStartEvent" else [], _NO_KEY
                    continue
                elif kind in ("MappingEndEvent", "SequenceEndEvent"):
                    value = parent
                    parent, key, anchor = outer.pop()
                    if anchor:
                        anchors[anchor] = value
                elif kind == "AliasEvent":
                    if event.anchor not in anchors:
                        raise ScalarError("an alias (*) names no finished anchor (&); quote it if it is text")
                    value = self._expand(anchors[event.anchor], len(outer), event.start_mark.line)
                else:
                    anchors.clear()
                    continue

                if type(parent) is list:
                    parent.append(value)
                elif key is _NO_KEY:
                    key = str(value) if isinstance(value, str) else key_text(value)
                else:
                    if key is _MERGE_KEY:
                        _merge(parent, value)
                    else:
                        parent[key] = value
                    key = _NO_KEY
            except ScalarError as error:
                raise YamlError(str(error), event.start_mark.line) from None
        return [document for document in documents if document is not None]

    def _expand(self, value: Any, depth: int, line: int) -> Any:
        """Copies an alias's value, so that a change to one place does not show in another."""
        self._aliased_values += 1
        if self._aliased_values > ALIAS_VALUE_LIMIT or self._aliased_text > ALIAS_TEXT_LIMIT:
            raise YamlError(
                f"its aliases expand to more than the limit of {ALIAS_VALUE_LIMIT:,} values "
                f"or {ALIAS_TEXT_LIMIT >> 20} MiB",
                line,
                "Use fewer nested aliases.",
            )
        if isinstance(value, str):
            self._aliased_text += len(value)
        if not isinstance(value, (dict, list)):
            return value
        if depth >= DEPTH_LIMIT:
            raise _too_deep(line)
        if isinstance(value, list):
            return [self._expand(item, depth + 1, line) for item in value]
        self._aliased_text += sum(map(len, value))
        return {key: self._expand(item, depth + 1, line) for key, item in value.items()}


class YamlError(Exception):
    def __init__(self, problem: str, line: int, next_step: str = "Correct the YAML or JSON there.") -> None:
        self.problem = problem
        self.line = line  # from 0
        self.next_step = next_step


def _too_deep(line: int) -> YamlError:
    return YamlError(f"it is nested deeper than the limit of {DEPTH_LIMIT} levels", line, "Flatten it.")


def events(text: str) -> Iterator[tuple[str, Any]]:
    from yaml import MarkedYAMLError
    from yaml.cyaml import CParser  # type: ignore[attr-defined]
    from yaml.reader import ReaderError

    data = text.encode(errors="surrogatepass")
    parser = CParser(data)
    try:
        while (event := parser.get_event()) is not None:
            yield type(event).__name__, event
    except MarkedYAMLError as error:
        if "nesting depth" in str(error.problem) and error.problem_mark:
            raise _too_deep(error.problem_mark.line) from None
        # libyaml's own sentences are fixed and quote nothing.
        context = f" ({error.context})" if error.context else ""
        unfinished = error.context_mark and error.context in (
            "while scanning a simple key",
            "while scanning a quoted scalar",
        )
        mark = error.context_mark if unfinished else error.problem_mark
        assert mark
        refusal = YamlError(f"{error.problem}{context}", mark.line)
        nearby = "\n".join(text.split("\n", mark.line + 1)[max(0, mark.line - 1) : mark.line + 1])
        if re.search(r"^ *\t|\xa0", nearby, re.MULTILINE):
            refusal.next_step = "Replace the tabs or no-break spaces there with plain spaces."
        raise refusal from None
    except ReaderError as error:
        line = data.count(b"\n", 0, error.position)
        raise YamlError("it holds a control character", line, "Remove it; colour codes are a common cause.") from None
    except UnicodeDecodeError:
        raise YamlError("a tag is not valid UTF-8", 0) from None
    finally:
        parser.dispose()


def _merge(mapping: dict[str, Any], merged: Any) -> None:
    """Applies a merge key as Go does: it replaces earlier keys, and of several mappings the first wins."""
    for source in reversed(merged) if isinstance(merged, list) else [merged]:
        if not isinstance(source, dict):
            raise ScalarError("a merge key (<<) needs a mapping or a list of mappings")
        mapping.update(source)


def _skip_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def _load_json(text: str) -> list[Any]:
    decoder = json.JSONDecoder(parse_float=finite_float, parse_constant=finite_float)
    values = []
    end = 0
    while (start := _skip_space(text, end)) < len(text):
        try:
            value, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise _too_deep(text.count("\n", 0, start)) from None
        if nests_deeper(value, DEPTH_LIMIT):
            raise _too_deep(text.count("\n", 0, start))
        if value is not None:
            values.append(value)
    return values
