"""Where a container's program keeps its data, and in which volume that folder lies."""

from __future__ import annotations

import re
from collections.abc import Mapping
from posixpath import normpath
from typing import NamedTuple

from helm_adopt.forecast.storage.formats import default_folder, program_of
from helm_adopt.model.kinds import POD
from helm_adopt.model.objects import strings_in, value_at
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.uses import uses_of
from helm_adopt.model.workloads import Mount, maps_at, mounts_of, pod_spec_of

_VARIABLE = re.compile(r"(?i)^PGDATA$|DATA_?(?:DIR|PATH|FOLDER)")
_OF_A_DATABASE = re.compile("PG|POSTGRES|MYSQL|MARIADB|MONGO|REDIS")
_PATH = r"""["']?(/[^\s"';,]*)"""
_FLAG = re.compile(rf"(?<!\S)(--(?:[\w.-]*data[._-]?(?:dir|path)|storage\.tsdb\.path|dbpath|dir)|-D)[= ]{_PATH}")
_LINE = re.compile(rf"(?m)^[ \t]*(dir(?= )|datadir|dbPath|data_directory|store_dir)[ \t=:]+{_PATH}")
_SQLITE = re.compile(r"sqlite[\w+]*:/*(/[^?]*)/[^/]*$")

Settings = Mapping[tuple[str, str], Json]  # the data of ConfigMaps and Secrets as text, by their kind and name


class Place(NamedTuple):
    folder: str
    mount: Mount | None  # the innermost that holds it

    @property
    def in_volume(self) -> str:
        return normpath(f"./{self.mount.sub_path}/{self.folder.removeprefix(self.mount.path)}") if self.mount else ""


def places_of(container: Json, workload: Json, settings: Settings) -> dict[str, Place]:
    """Returns the data folders by the setting that names each, or else the image's default under no name."""
    variables, default = _variables(container, settings), default_folder(str(container.get("image")))
    words = " ".join(strings_in([container.get("command"), container.get("args")]))
    mounts = [each for each in mounts_of(workload) if each.container is container]
    is_official = default and not default.startswith("/bitnami/")  # it reads no file where Bitnami's charts put theirs
    mounted = [each.volume for each in mounts if not (is_official and each.path.startswith("/opt/bitnami/"))]
    volumes = (each for each in maps_at(pod_spec_of(workload), "volumes") if each.get("name") in mounted)
    files = strings_in([_data(each, settings) for each in volumes])

    def expanded(text: str) -> str:
        return re.sub(r"\$[({](\w+)[)}]", lambda found: variables.get(found[1], found[0]), text)

    named = {
        name: expanded(value)
        for name, value in variables.items()
        if _VARIABLE.search(name) and expanded(value).startswith("/") and (not default or _OF_A_DATABASE.match(name))
    }
    if "MONGODB_DATA_DIR" in named and default.startswith("/bitnami/"):
        named["MONGODB_DATA_DIR"] += "/db"
    named |= {f"{key} {n}": path for n, (key, path) in enumerate(_LINE.findall("\n".join(files)))}
    named |= {name: found[1] for name, value in variables.items() if (found := _SQLITE.match(expanded(value)))}
    named |= _FLAG.findall(expanded(words))
    if program_of(str(container.get("image"))) == "minio":
        named |= re.findall(rf"\b(server) +{_PATH}", expanded(words))
    folders = named or ({"": default} if default else {})
    return {name: place_of(normpath(folder), mounts) for name, folder in folders.items()}


def place_of(folder: str, mounts: list[Mount]) -> Place:
    around = (each for each in mounts if f"{folder}/".startswith(f"{each.path}/"))
    return Place(folder, max(around, key=lambda each: len(each.path), default=None))


def _variables(container: Json, settings: Settings) -> dict[str, str]:
    variables: dict[str, str] = {}
    for source in maps_at(container, "envFrom"):
        data = _data(source, settings)
        variables |= {f"{source.get('prefix') or ''}{key}": str(value) for key, value in data.items()}
    for each in maps_at(container, "env"):
        key = value_at(each, ("valueFrom", "configMapKeyRef", "key")) or value_at(
            each, ("valueFrom", "secretKeyRef", "key")
        )
        if value := each.get("value") or _data(each, settings).get(str(key)):
            variables[str(each.get("name"))] = str(value)
    return variables


def _data(part: Json, settings: Settings) -> Json:
    """Returns the data of what a volume, a variable or an envFrom names."""
    targets = (use.target for use in uses_of(Ref(*POD, "", ""), part))
    return {key: value for ref in targets for key, value in settings.get((ref.kind, ref.name), {}).items()}
