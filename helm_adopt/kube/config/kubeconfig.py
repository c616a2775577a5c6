"""Finds, reads and merges kubeconfig files by client-go's rules. They are never written.

The official client lets the last file choose the context where Helm takes the first, so it could reach another cluster.
"""

from __future__ import annotations

import base64
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from helm_adopt.files import decode_text
from helm_adopt.go_yaml.load import Loader
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.refs import Json

_TRUE = frozenset({"true", "yes", "y", "on"})
_REPAIR = "Correct the file; `kubectl config view` must be able to read it."


@dataclass(frozen=True)
class ConfigEntry:
    """A cluster, user or context, or a part of one. Errors name a field and never quote its value."""

    label: str = ""
    folder: Path = Path()
    values: Json = field(default_factory=dict, repr=False)

    def text(self, key: str) -> str:
        value = self.values.get(key)
        if isinstance(value, dict | list):
            raise self.invalid(f"{key} must be text")
        return "" if value is None else str(value)

    def flag(self, key: str) -> bool:
        return self.text(key).lower() in _TRUE

    def path(self, key: str) -> str:
        """Returns a path. A relative one starts at the file that holds the entry."""
        value = self.text(key)
        return os.path.normpath(self.folder / value) if value else ""

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple("" if item is None else str(item) for item in self._list(key))

    def part(self, key: str) -> ConfigEntry:
        return self._entry(key, self.values.get(key))

    def parts(self, key: str) -> list[ConfigEntry]:
        return [self._entry(key, item) for item in self._list(key)]

    def content(self, key: str, override: str = "") -> bytes:
        """Returns the bytes of the file `override`, else of the file that KEY names or of KEY-data."""
        path, data = self.path(key), self.text(f"{key}-data")
        if path and data and not override:
            raise self.invalid(f"it has both {key} and {key}-data")
        if override or path:
            return read_bytes(override or path, key)
        try:
            return base64.b64decode("".join(data.split()), validate=True)
        except ValueError:
            raise self.invalid(f"{key}-data is not base64") from None

    def invalid(self, problem: str) -> AdoptError:
        return AdoptError(f"{self.label} is not valid: {problem}", _REPAIR)

    def _list(self, key: str) -> list[Any]:
        value = self.values.get(key)
        if not isinstance(value, list | None):
            raise self.invalid(f"{key} must be a list")
        return value or []

    def _entry(self, key: str, value: object) -> ConfigEntry:
        if not isinstance(value, dict | None):
            raise self.invalid(f"{key} must hold keys and values")
        return ConfigEntry(self.label, self.folder, value or {})


@dataclass
class Kubeconfig:
    current_context: str = ""
    entries: dict[str, dict[str, ConfigEntry]] = field(
        default_factory=lambda: {"cluster": {}, "user": {}, "context": {}}
    )
    found: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)

    def named(self, kind: str, name: str) -> ConfigEntry:
        if name in self.entries[kind]:
            return self.entries[kind][name]
        from difflib import get_close_matches

        names = sorted(self.entries[kind])
        if nearest := get_close_matches(name, names, n=1):
            next_step = f'Did you mean "{nearest[0]}"?'
        elif names:
            next_step = f"Use one of: {', '.join(names[:10])}{', ...' if names[10:] else ''}."
        else:
            next_step = "Point --kubeconfig or KUBECONFIG at the file that has it."
        raise AdoptError(f'{kind} "{name}" does not exist ({self.sources})', next_step)

    @property
    def sources(self) -> str:
        if self.found:
            return f"kubeconfig: {', '.join(self.found)}"
        return f"there is no kubeconfig at {', '.join(self.missing)}" if self.missing else "there is no kubeconfig"


def load_kubeconfig(explicit: str, environ: Mapping[str, str]) -> Kubeconfig:
    """Merges the files. The first to name an entry, or a current context, wins, and missing ones are skipped."""
    config = Kubeconfig()
    for path in [str(explicit)] if explicit else _search_path(environ):
        if not explicit and not _exists(path):
            config.missing.append(path)
            continue
        config.found.append(path)
        folder = Path(path).absolute().parent
        document = ConfigEntry(f"the kubeconfig {path}", folder, _parse(read_bytes(path, "kubeconfig"), path))
        config.current_context = config.current_context or document.text("current-context")
        for kind, merged in config.entries.items():
            config.entries[kind] = _entries(document, kind, path) | merged
    return config


def read_bytes(path: str | Path, what: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except (OSError, ValueError) as error:
        # Key material pasted where its path belongs must not be echoed.
        shown = "that is named" if len(str(path)) > 250 or "-----BEGIN" in str(path) else path
        reason = getattr(error, "strerror", None) or "not a path"
        raise AdoptError(f"cannot read the {what} file {shown}: {reason}", "Check the path and its rights.") from None


def _exists(path: str) -> bool:
    try:
        return Path(path).exists()
    except OSError:
        return True  # reading it says why not


def _search_path(environ: Mapping[str, str]) -> list[str]:
    if listed := environ.get("KUBECONFIG"):
        return [path for path in dict.fromkeys(listed.split(os.pathsep)) if path]
    home = environ.get("HOME") or environ.get("USERPROFILE")
    return [str(Path(home, ".kube", "config"))] if home else []


def _entries(document: ConfigEntry, kind: str, path: str) -> dict[str, ConfigEntry]:
    entries: dict[str, ConfigEntry] = {}
    for item in document.parts(f"{kind}s"):
        name = item.text("name")
        if name in entries:
            raise document.invalid(f'it has two {kind}s named "{name}"')
        entries[name] = ConfigEntry(f'{kind} "{name}" in {path}', document.folder, item.part(kind).values)
    return entries


def _parse(raw: bytes, path: str) -> Json:
    # Scalars stay text, so that `123` and `on` are names.
    document: object = next(iter(Loader(f"the kubeconfig {path}", keep_text=True).load(decode_text(raw))), {})
    if not isinstance(document, dict):
        raise AdoptError(f"{path} is not a kubeconfig", "Point --kubeconfig or KUBECONFIG at one.")
    return document
