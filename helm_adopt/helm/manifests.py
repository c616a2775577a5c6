"""Reads the objects of a manifest, and edits a manifest with the least change to its text."""

from __future__ import annotations

import copy
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from helm_adopt.go_yaml.dump import dump_yaml
from helm_adopt.go_yaml.load import Loader, load_documents
from helm_adopt.go_yaml.spans import ValuePath, find_spans
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.objects import value_at
from helm_adopt.model.refs import Json, Ref

Rewrite = Callable[[Json], Json | None]

_HOOK, _WEIGHT, _DELETE_POLICY = "helm.sh/hook", "helm.sh/hook-weight", "helm.sh/hook-delete-policy"
_DEFAULT_POLICY = "before-hook-creation"

# Like Helm, split at any line that starts with three dashes, whatever follows them.
_SEPARATOR = re.compile(r"^---[ \t]*", re.MULTILINE)
_CONTENT_LINE = re.compile(r"^[ \t\r\ufeff]*[^ \t\r\n\ufeff#]", re.MULTILINE)
_SOURCE = re.compile(r"^[ \t\ufeff]*# Source: (.*)", re.MULTILINE)
_CHART_FOLDER = r"[^/]+/(?:charts/[^/]+/)*"
_TEMPLATE_PATH = re.compile(f"{_CHART_FOLDER}templates/")
_CRD_PATH = re.compile(f"(?:{_CHART_FOLDER})?crds/")  # older Helm leaves the chart's name out

_REPORT = re.compile(r"\nMANIFEST:[ \t\r]*$", re.MULTILINE)
_REPORT_HEADING = re.compile(r"^(?:(?P<objects>HOOKS|MANIFEST):[ \t\r]*|NOTES:[ \t\r]*|NAME: .*)$", re.MULTILINE)
_NOISE_LINE = re.compile(
    r"""[ \t\r\ufeff]*\n | (?: (?:Pulled|Pulling|Digest): | (?i:warning)\b | level=[A-Z]+[ ] | [IWE]\d{4}[ ]\d\d:
    | \w+\.go:\d+: | \d{4}/\d\d/\d\d[ ] | Release[ ]" | %YAML[ ] | ``` ) .* (?:\n|\Z)""",
    re.VERBOSE,
)
_CLOSING_FENCE = re.compile(r"^```\s*\Z", re.MULTILINE)
_FIRST_RENDERED = re.compile(r"^---\s*\n# Source: ", re.MULTILINE)
_OBJECT_KEY = re.compile(r"""\b(?:apiVersion|kind|metadata)["']?[ \t]*:""")
_ITEM_LEAD = re.compile(r"( *)- +")


@dataclass(frozen=True, slots=True)
class Document:
    body: Json
    source: str = ""  # the path after "# Source:"
    is_list_item: bool = False
    outer_annotations: dict[str, str] | None = None  # of its List, or as a stored hook's record gives them

    @property
    def annotations(self) -> dict[str, str]:
        """The annotations that Helm reads for hooks and at an uninstall. For an item of a List, they are the List's."""
        return _annotations(self.body) if self.outer_annotations is None else self.outer_annotations

    @property
    def ref(self) -> Ref:
        return Ref.of_object(self.body)

    @property
    def is_crd_file(self) -> bool:
        """Whether it came from a chart's crds/ folder, which is no part of the release."""
        return _is_crd_path(self.source)

    @property
    def hook_events(self) -> frozenset[str]:
        """The events at which it runs as a hook. Unknown ones count, since Helm leaves such an object out too."""
        if _HOOK not in self.annotations or self.is_crd_file:
            return frozenset()
        events = (event.strip().lower() for event in self.annotations[_HOOK].split(","))
        return frozenset("test" if event == "test-success" else event for event in events)

    @property
    def hook_delete_policies(self) -> frozenset[str]:
        words = self.annotations.get(_DELETE_POLICY, _DEFAULT_POLICY).split(",")
        return frozenset(word.strip().lower() for word in words)

    @property
    def hook_weight(self) -> int:
        """Helm takes what is no whole number for 0."""
        weight = self.annotations.get(_WEIGHT, "")
        return int(weight) if re.fullmatch(r"[+-]?[0-9]{1,18}", weight) else 0


@dataclass(frozen=True, slots=True)
class Hook:
    """One hook, as a release record stores it."""

    path: str
    manifest: str = field(repr=False)
    events: frozenset[str]
    weight: str = "0"
    delete_policies: tuple[str, ...] = ()

    def documents(self, name: str) -> list[Document]:
        """Returns its objects. Helm runs them by the record's fields, whatever their annotations say."""
        stored = {
            _HOOK: ",".join(sorted(self.events)),
            _WEIGHT: self.weight,
            _DELETE_POLICY: ",".join(self.delete_policies or [_DEFAULT_POLICY]),
        }
        documents = read_manifest(self.manifest, name, bare=True)
        return [replace(each, source=self.path, outer_annotations=each.annotations | stored) for each in documents]


def hooks_of(payload: Json) -> list[Hook]:
    """Returns the hooks of a release's payload, which may be what is left of a corrupt one."""
    stored = payload.get("hooks")
    return [
        Hook(
            str(hook.get("path") or ""),
            str(hook.get("manifest") or ""),
            frozenset(_texts(hook.get("events"))),
            str(hook.get("weight") or 0),
            tuple(_texts(hook.get("delete_policies"))),
        )
        for hook in (stored if isinstance(stored, list) else ())
        if isinstance(hook, dict)
    ]


def _annotations(value: Json) -> dict[str, str]:
    given = value_at(value, ("metadata", "annotations"))
    return {key: "" if text is None else str(text) for key, text in given.items()} if isinstance(given, dict) else {}


def _texts(value: Any) -> Iterator[str]:
    return map(str, value if isinstance(value, list) else ())


def read_manifest(text: str, name: str = "the manifest", *, bare: bool = False) -> list[Document]:
    """Returns the objects in a manifest or in Helm's output. With `bare`, nothing may surround them, as in a record."""
    loader = Loader(name)
    documents: list[Document] = []
    source = ""
    for part in _split(text, [(0, len(text))] if bare else manifest_spans(text)):
        source = part.source or (source if _is_crd_path(source) else "")
        for value in part.load(loader):
            if _is_release(value) and not bare:
                documents += _read_release(value, name)
            else:
                outer = _annotations(value) if _is_list(value) else None
                bodies = (body for _, body in _objects(value, (), part.place(name)))
                documents += (Document(body, source, outer is not None, outer) for body in bodies)
    return documents


def rewrite_manifest(text: str, change: Rewrite, name: str = "the manifest") -> str:
    """Replaces each object with what `change` returns, or drops it for None. The rest keeps its bytes."""
    loader = Loader(name)
    pieces = []
    for part in _split(text, [(0, len(text))]):
        values = part.load(loader)
        edits = [_edits(value, change, part.place(name)) for value in values]
        if not any(edits):
            pieces.append(part.separator + part.text)
            continue
        edited = [_edited(value, (), its_edits) for value, its_edits in zip(values, edits, strict=True)]
        if wanted := [value for value in edited if value is not None]:
            pieces.append(part.separator + _respell(part, values[0], edits[0], wanted))
    return "".join(pieces)


def manifest_spans(text: str) -> list[tuple[int, int]]:
    """Returns where the documents are, without what Helm prints around them."""
    if _REPORT.search(text):
        headings = list(_REPORT_HEADING.finditer(text))
        ends = [heading.start() for heading in headings[1:]] + [len(text)]
        return [(heading.end(), end) for heading, end in zip(headings, ends, strict=True) if heading["objects"]]
    start = 0
    while noise := _NOISE_LINE.match(text, start):
        start = noise.end()
    rendered = _FIRST_RENDERED.search(text, start)
    if rendered and not _OBJECT_KEY.search(text, start, rendered.start()):
        start = rendered.start()
    fence = _CLOSING_FENCE.search(text, max(start, len(text) - 80))  # as pasted from a chat or a ticket
    return [(start, fence.start() if fence else len(text))]


@dataclass(frozen=True, slots=True)
class _Part:
    """The text from one separator to the next."""

    separator: str
    text: str
    line: int

    @property
    def comments(self) -> str:
        match = _CONTENT_LINE.search(self.text)
        return self.text[: match.start()] if match else self.text

    @property
    def source(self) -> str:
        match = _SOURCE.search(self.comments)
        return match[1].strip() if match else ""

    def place(self, name: str) -> str:
        line = self.line + self.comments.count("\n")
        return f"the document at line {line} of {name}"

    def load(self, loader: Loader) -> list[Any]:
        # Comments go first, so that JSON below a "# Source:" line is still read as JSON.
        comments = self.comments
        content = self.text[len(comments) :]
        return loader.load(content, self.line + comments.count("\n")) if content.strip() else []


def _split(text: str, spans: list[tuple[int, int]]) -> Iterator[_Part]:
    line, counted = 1, 0
    for start, end in spans:
        separator = ""
        for match in (*_SEPARATOR.finditer(text, start, end), None):
            line += text.count("\n", counted, start)
            counted = start
            yield _Part(separator, text[start : match.start() if match else end], line)
            if match:
                separator, start = match[0], match.end()


def _is_crd_path(source: str) -> bool:
    path = source.replace("\\", "/")
    return bool(_CRD_PATH.match(path)) and not _TEMPLATE_PATH.match(path)


def _is_release(value: Any) -> bool:
    """Whether this is what Helm prints for -o json or -o yaml."""
    return (
        isinstance(value, dict) and "kind" not in value and "info" in value and isinstance(value.get("manifest"), str)
    )


def _read_release(release: Json, name: str) -> list[Document]:
    hooks = [document for hook in hooks_of(release) for document in hook.documents(f"a hook in {name}")]
    return hooks + read_manifest(release["manifest"], f"the manifest in {name}", bare=True)


def _is_list(value: Any) -> bool:
    kind = value.get("kind") if isinstance(value, dict) else None
    if not isinstance(kind, str):
        return False
    is_empty = value.get("items") is None and (kind == "List" or (kind.endswith("List") and "items" in value))
    return isinstance(value.get("items"), list) or is_empty  # Helm goes by that field, whatever the kind


def _objects(value: Any, path: ValuePath, place: str) -> Iterator[tuple[ValuePath, Json]]:
    if isinstance(value, list) and not path:
        for index, item in enumerate(value):
            yield from _objects(item, (index,), f"item {index + 1} of {place}")
    elif _is_list(value):
        item_kind = value["kind"].removesuffix("List")
        for index, item in enumerate(value.get("items") or []):
            if item_kind and isinstance(item, dict) and "kind" not in item:  # as the API lists them
                item = {"apiVersion": value.get("apiVersion"), "kind": item_kind} | item
            if item is not None:
                yield from _objects(item, (*path, "items", index), f"item {index + 1} of {place}")
    elif flaw := _flaw(value):
        raise AdoptError(
            f"{place} is not a Kubernetes object: {flaw}",
            "Give each document an apiVersion, a kind and a metadata.name, as `helm template` prints them.",
        )
    else:
        yield path, value


def _flaw(value: Any) -> str:
    if not isinstance(value, dict):
        return "it is not a mapping"
    for key in ("apiVersion", "kind"):
        if not value.get(key) or not isinstance(value[key], str):
            return f"it has no {key}"
    metadata = value.get("metadata")
    if not isinstance(metadata, dict) or (metadata.get("name") in (None, "") and not metadata.get("generateName")):
        return "it has no metadata.name"
    if not isinstance(metadata.get("name"), str | None):
        return "its metadata.name is not text (put it in quotes)"
    return ""


def _same(left: Any, right: Any) -> bool:
    return json.dumps(left, sort_keys=True) == json.dumps(right, sort_keys=True)  # to ==, true is 1


def _edits(value: Any, change: Rewrite, place: str) -> dict[ValuePath, Json | None]:
    results = ((path, body, change(copy.deepcopy(body))) for path, body in _objects(value, (), place))
    return {path: result for path, body, result in results if not _same(body, result)}


def _edited(value: Any, path: ValuePath, edits: dict[ValuePath, Json | None]) -> Any:
    """Returns the value after its edits; None once nothing is left of it."""
    if path in edits:
        return edits[path]
    if isinstance(value, list):
        items = (_edited(item, (*path, index), edits) for index, item in enumerate(value))
        return [item for item in items if item is not None] or None
    if _is_list(value) and value.get("items"):
        kept = _edited(value["items"], (*path, "items"), edits)
        return kept and value | {"items": kept}
    return value


def _respell(part: _Part, old: Any, edits: dict[ValuePath, Json | None], wanted: list[Any]) -> str:
    newline = "\r\n" if "\r\n" in part.text else "\n"
    comments = part.comments
    try:
        patched = _patch(part.text[len(comments) :], old, edits, newline) if len(wanted) == 1 else None
        # Anchors, merge keys and duplicate keys can make a patched text mean something else.
        if patched is not None and _same(load_documents(patched), wanted):
            return comments + patched
    except AdoptError:
        pass
    head = comments or (newline if part.separator else "")
    return head + "---\n".join(map(dump_yaml, wanted)).replace("\n", newline)


def _patch(text: str, old: Any, edits: dict[ValuePath, Json | None], newline: str) -> str | None:
    """Returns the text with only the edited values replaced; None where its layout does not allow that."""
    spans = find_spans(text)
    pieces = []
    done = 0
    for path, new in edits.items():
        body = old
        for step in path:
            body = body[step]
        version_span = spans.get((*path, "apiVersion"))
        if new and version_span and _same(new, body | {"apiVersion": new.get("apiVersion")}):
            start, end = version_span
            quote = text[start] if text[start] in "\"'" else ""
            replacement = f"{quote}{new['apiVersion']}{quote}"
        elif path in spans:
            item_start, item_end = spans[path]
            start = text.rfind("\n", 0, item_start) + 1
            end = text.find("\n", item_end - 1) + 1 or len(text)
            if not (lead := _ITEM_LEAD.fullmatch(text, start, item_start)):
                return None
            lines = [line[2:] for line in dump_yaml([new]).split("\n")[:-1]] if new else []  # it indents a list
            replacement = "".join(lead[1] + line + newline for line in lines)
        else:
            return None
        pieces += [text[done:start], replacement]
        done = end
    return "".join(pieces) + text[done:]


def events_of(verb: str) -> frozenset[str]:
    """Returns the events on which hooks run for install, upgrade, rollback or delete."""
    return frozenset({f"pre-{verb}", f"post-{verb}"})
