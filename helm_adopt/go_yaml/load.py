"""Reads YAML and JSON as Helm does, and writes YAML that every reader takes the same way."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from helm_adopt.go_yaml.scalars import ScalarError, fits_block, key_text, plain_value, spell, tagged_value
from helm_adopt.model.errors import AdoptError

DEPTH_LIMIT = 200
ALIAS_VALUE_LIMIT = 500_000
ALIAS_TEXT_LIMIT = 64 * 2**20

_LONGEST_SIMPLE_KEY = 1000  # YAML wants a key's colon within 1024 characters
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_NO_KEY, _MERGE_KEY = object(), object()

Path = tuple[str | int, ...]


def load_documents(text: str, name: str = "the input") -> list[Any]:
    """Every document of a YAML stream, or every value of a JSON stream. Empty documents are left out."""
    return Loader(name).load(text)


def dump_yaml(value: Any) -> str:
    lines: list[str] = []
    _emit(value, "", "", lines, 0)
    return "\n".join(lines) + "\n"


def finite_float(text: str) -> float:
    """For Python's JSON reader, which unlike Go's takes NaN, Infinity and 1e999."""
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

    def __init__(self, name: str) -> None:
        self.name = name
        self._aliased_values = 0
        self._aliased_text = 0

    def load(self, text: str, first_line: int = 1) -> list[Any]:
        json_failure = None
        try:
            if text.startswith(("{", "["), _skip_space(text, 0)):
                try:
                    return _load_json(text)
                except json.JSONDecodeError as error:  # it may still be YAML in flow style
                    json_failure = _Refusal(error.msg.removesuffix(" at").removesuffix(" starting"), error.lineno - 1)
                except ValueError:
                    pass
            return self._load_yaml(text)
        except _Refusal as refusal:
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
        for kind, event in _events(text):
            try:
                if kind == "ScalarEvent":
                    tag = event.tag
                    if tag:
                        value = tagged_value(event.value, tag)
                    else:
                        value = event.value if event.style else plain_value(event.value)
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
                    key = value if type(value) is str else key_text(value)
                else:
                    if key is _MERGE_KEY:
                        _merge(parent, value)
                    else:
                        parent[key] = value
                    key = _NO_KEY
            except ScalarError as error:
                raise _Refusal(str(error), event.start_mark.line) from None
        return [document for document in documents if document is not None]

    def _expand(self, value: Any, depth: int, line: int) -> Any:
        """A copy, so that a change to one place does not show in another."""
        self._aliased_values += 1
        if self._aliased_values > ALIAS_VALUE_LIMIT or self._aliased_text > ALIAS_TEXT_LIMIT:
            raise _Refusal(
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


def find_spans(text: str) -> dict[Path, tuple[int, int]]:
    """Where each value of a document starts and ends, by its path of keys and indexes. Empty if it is not YAML."""
    try:
        return _find_spans(text)
    except _Refusal:
        return {}


def _find_spans(text: str) -> dict[Path, tuple[int, int]]:
    spans: dict[Path, tuple[int, int]] = {}
    open_nodes: list[_OpenNode] = []
    end = 0
    for kind, event in _events(text):
        start = event.start_mark.index
        if kind in ("MappingStartEvent", "SequenceStartEvent"):
            path = open_nodes[-1].next_path() if open_nodes else ()
            open_nodes.append(_OpenNode(path, start, kind == "MappingStartEvent", bool(event.flow_style)))
            continue
        if kind in ("MappingEndEvent", "SequenceEndEvent"):
            node = open_nodes.pop()
            start = node.start
            end = event.end_mark.index if node.is_flow else end  # a block ends with its last value
        elif kind in ("ScalarEvent", "AliasEvent"):
            end = event.end_mark.index
        else:
            continue
        if open_nodes:
            parent = open_nodes[-1]
            if parent.is_mapping and parent.count % 2 == 0:
                parent.key = str(getattr(event, "value", ""))
            else:
                spans[parent.next_path()] = start, end
            parent.count += 1
    return spans


@dataclass(slots=True)
class _OpenNode:
    path: Path
    start: int
    is_mapping: bool
    is_flow: bool
    key: str = ""
    count: int = 0

    def next_path(self) -> Path:
        return (*self.path, self.key if self.is_mapping else self.count)


class _Refusal(Exception):
    def __init__(self, problem: str, line: int, next_step: str = "Correct the YAML or JSON there.") -> None:
        self.problem = problem
        self.line = line  # from 0
        self.next_step = next_step


def _too_deep(line: int) -> _Refusal:
    return _Refusal(f"it is nested deeper than the limit of {DEPTH_LIMIT} levels", line, "Flatten it.")


def _events(text: str) -> Iterator[tuple[str, Any]]:
    from ruamel.yaml.cyaml import CParser  # type: ignore[attr-defined]
    from ruamel.yaml.error import MarkedYAMLError
    from ruamel.yaml.reader import ReaderError

    data = text.encode(errors="surrogatepass")
    parser = CParser(data)
    try:
        while (event := parser.get_event()) is not None:
            yield type(event).__name__, event
    except MarkedYAMLError as error:
        # libyaml's own sentences are fixed and quote nothing.
        context = f" ({error.context})" if error.context else ""
        unfinished = error.context_mark and error.context in (
            "while scanning a simple key",
            "while scanning a quoted scalar",
        )
        mark = error.context_mark if unfinished else error.problem_mark
        refusal = _Refusal(f"{error.problem}{context}", mark.line)
        nearby = "\n".join(text.split("\n", mark.line + 1)[max(0, mark.line - 1) : mark.line + 1])
        if re.search(r"^ *\t|\xa0", nearby, re.MULTILINE):
            refusal.next_step = "Replace the tabs or no-break spaces there with plain spaces."
        raise refusal from None
    except ReaderError as error:
        line = data.count(b"\n", 0, error.position)
        raise _Refusal("it holds a control character", line, "Remove it; colour codes are a common cause.") from None
    except UnicodeDecodeError:
        raise _Refusal("a tag is not valid UTF-8", 0) from None
    finally:
        parser.dispose()


def _merge(mapping: dict[str, Any], merged: Any) -> None:
    """As in Go: merged values replace earlier keys, and of several mappings the first wins."""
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


def _emit(value: Any, lead: str, indent: str, lines: list[str], depth: int) -> None:
    """Append the value, whose first line starts with `lead` and whose nested lines start with `indent`."""
    if depth > 2 * DEPTH_LIMIT:  # room for whatever wraps a value that was read
        raise AdoptError("a value is nested too deeply to write as YAML", "Use -o json.")
    if not isinstance(value, (dict, list, tuple)):
        if lead and isinstance(value, str) and fits_block(value):
            lines.append(lead + ("|" if value.endswith("\n") else "|-"))
            lines.extend(indent + line if line else "" for line in value.removesuffix("\n").split("\n"))
        else:
            lines.append(lead + spell(value))
        return
    if not value:
        lines.append(lead + ("{}" if isinstance(value, dict) else "[]"))
        return
    if lead.endswith(": "):
        lines.append(lead[:-1])
        lead = indent
    inner = indent + "  "
    if isinstance(value, dict):
        for key, item in value.items():
            spelled = spell(key)
            if len(spelled.encode()) > _LONGEST_SIMPLE_KEY:
                lines.append(f"{lead}? {spelled}")
                lead, spelled = indent, ""
            _emit(item, f"{lead}{spelled}: ", inner, lines, depth + 1)
            lead = indent
    else:
        for item in value:
            _emit(item, f"{lead}- ", inner, lines, depth + 1)
            lead = indent
