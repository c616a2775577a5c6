"""Sets values in a YAML file with ruamel.yaml's round trip, which keeps its comments and its order."""

from __future__ import annotations

import io
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from helm_adopt.go_yaml.dump import dump_yaml
from helm_adopt.go_yaml.load import load_documents
from helm_adopt.go_yaml.scalars import key_text
from helm_adopt.go_yaml.spans import find_spans
from helm_adopt.model.errors import AdoptError

Path = tuple[str, ...]


class _Null:
    """Is written as `null`. ruamel.yaml writes None as nothing, which looks like an unfinished line."""


def with_values(text: str, wanted: dict[str, Any], comments: Mapping[Path, str], name: str) -> str:
    """Returns the text changed to hold these values. A new value gets its comment, unless its line has one."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    current = next(iter(load_documents(text, name)), None) or {}
    if current == wanted:
        return text
    if not current:
        head = "".join(line for line in text.splitlines(keepends=True) if line.strip()[:1] in {"", "#"})
        return _commented(head + "\n" * (head[-1:] not in {"", "\n"}) + dump_yaml(wanted), comments)
    yaml, output = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width, yaml.explicit_start = True, sys.maxsize, bool(re.match(r"---\s", text))
    step = min((len(each) for each in re.findall(r"^( +)[^\s#-]", text, re.MULTILINE)), default=2)
    is_flush = re.search(r"^( *)[^\s#-].*:[ \t]*\n\1- ", text, re.MULTILINE)
    yaml.indent(mapping=step, sequence=2 if is_flush else step + 2, offset=0 if is_flush else step)
    yaml.representer.add_representer(_Null, lambda out, _: out.represent_scalar("tag:yaml.org,2002:null", "null"))
    try:
        document = yaml.load(text)
        _update(
            document,
            current,
            wanted,
            lambda value: _Null() if value is None else yaml.load(dump_yaml({"new": value}))["new"],
        )
        yaml.dump(document, output)
    except YAMLError:
        output = io.StringIO()
    changed = {path for path in comments if _at(current, path) != _at(wanted, path)}
    result = _commented(output.getvalue(), {path: comments[path] for path in changed})
    if load_documents(result, name) != [wanted]:
        raise AdoptError(
            f"cannot change {name} without changing what else it says; it is as it was",
            "Remove its anchors, repeated keys or further documents, or pass it with -f and use the printed values.",
        )
    return result


def _update(node: Any, current: dict[str, Any], wanted: dict[str, Any], spelled: Any) -> None:
    keys = {key if isinstance(key, str) else key_text(key): key for key in node}
    for name, value in wanted.items():
        key = keys.get(name, name)
        if isinstance(value, dict) and isinstance(current.get(name), dict) and current[name] and name in keys:
            _update(node[key], current[name], value, spelled)
        elif name not in current or current[name] != value or type(current[name]) is not type(value):
            node[key if name in keys else next(iter(spelled({name: None})))] = spelled(value)


def _at(values: Any, path: Path) -> Any:
    for key in path:
        values = values.get(key, ...) if isinstance(values, dict) else ...
    return values


def _commented(text: str, comments: Mapping[Path, str]) -> str:
    """Puts each comment at the end of the line on which its value's key stands."""
    spans, lines = find_spans(text), text.split("\n")
    done: set[int] = set()
    for number, comment in _lines_of(text, spans, comments):
        if number not in done and " #" not in lines[number]:
            lines[number] += f"  # {' '.join(comment.split())}"
            done.add(number)
    result = "\n".join(lines)
    return result if load_documents(result) == load_documents(text) else text


def _lines_of(
    text: str, spans: Mapping[Any, tuple[int, int]], comments: Mapping[Path, str]
) -> Iterator[tuple[int, str]]:
    for path, comment in comments.items():
        if path in spans and comment.isprintable() and comment:
            yield text.count("\n", 0, len(text[: spans[path][0]].rstrip())), comment
