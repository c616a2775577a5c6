"""Finds where each value of a YAML document stands in its text."""

from __future__ import annotations

from dataclasses import dataclass

from helm_adopt.go_yaml.load import YamlError, events

ValuePath = tuple[str | int, ...]


def find_spans(text: str) -> dict[ValuePath, tuple[int, int]]:
    """Returns where each value of a document starts and ends, by its path of keys and indexes.

    Empty if it is not YAML.
    """
    try:
        return _find_spans(text)
    except YamlError:
        return {}


def _find_spans(text: str) -> dict[ValuePath, tuple[int, int]]:
    spans: dict[ValuePath, tuple[int, int]] = {}
    open_nodes: list[_OpenNode] = []
    end = 0
    for kind, event in events(text):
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
    path: ValuePath
    start: int
    is_mapping: bool
    is_flow: bool
    key: str = ""
    count: int = 0

    def next_path(self) -> ValuePath:
        return (*self.path, self.key if self.is_mapping else self.count)
