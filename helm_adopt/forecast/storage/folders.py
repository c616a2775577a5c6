"""Where a container's program keeps its data, and in which volume that folder lies."""

from __future__ import annotations

import re
from collections.abc import Mapping
from posixpath import normpath
from typing import NamedTuple

from helm_adopt.forecast.storage.formats import default_folder
from helm_adopt.model.objects import strings_in, value_at
from helm_adopt.model.refs import Json
from helm_adopt.model.workloads import Mount, maps_at, mounts_of, pod_spec_of

_VARIABLE = re.compile(r"(?i)^PGDATA$|DATA_?(?:DIR|PATH|FOLDER)")
_OF_A_DATABASE = re.compile("PG|POSTGRES|MYSQL|MARIADB|MONGO|REDIS")
_PATH = r"""["']?(/[^\s"';,]*)"""
_FLAG = re.compile(rf"(?<!\S)(--(?:[\w.-]*data[._-]?(?:dir|path)|storage\.tsdb\.path|dbpath|dir)|-D)[= ]{_PATH}")
_LINE = re.compile(rf"(?m)^[ \t]*(dir(?= )|datadir|dbPath|data_directory)[ \t=:]+{_PATH}")


class Place(NamedTuple):
    folder: str
    mount: Mount | None  # the innermost that holds it

    @property
    def in_volume(self) -> str:
        return normpath(f"./{self.mount.sub_path}/{self.folder.removeprefix(self.mount.path)}") if self.mount else ""


def places_of(container: Json, workload: Json, config_maps: Mapping[str, Json]) -> dict[str, Place]:
    """Returns the data folders by the setting that names each, or else the image's default under no name."""
    variables, default = _variables(container, config_maps), default_folder(str(container.get("image")))
    words = " ".join(strings_in([container.get("command"), container.get("args")]))
    mounts = [each for each in mounts_of(workload) if each.container is container]
    is_official = default and not default.startswith("/bitnami/")  # it reads no file where Bitnami's charts put theirs
    mounted = [each.volume for each in mounts if not (is_official and each.path.startswith("/opt/bitnami/"))]
    volumes = (each for each in maps_at(pod_spec_of(workload), "volumes") if each.get("name") in mounted)
    files = strings_in([config_maps.get(str(value_at(each, ("configMap", "name")))) for each in volumes])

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
    named |= _FLAG.findall(expanded(words))
    folders = named or ({"": default} if default else {})
    return {name: place_of(normpath(folder), mounts) for name, folder in folders.items()}


def place_of(folder: str, mounts: list[Mount]) -> Place:
    around = (each for each in mounts if f"{folder}/".startswith(f"{each.path}/"))
    return Place(folder, max(around, key=lambda each: len(each.path), default=None))


def _variables(container: Json, config_maps: Mapping[str, Json]) -> dict[str, str]:
    variables: dict[str, str] = {}
    for source in maps_at(container, "envFrom"):
        data = config_maps.get(str(value_at(source, ("configMapRef", "name"))), {})
        variables |= {f"{source.get('prefix') or ''}{key}": str(value) for key, value in data.items()}
    for each in maps_at(container, "env"):
        name, key = (str(value_at(each, ("valueFrom", "configMapKeyRef", part))) for part in ("name", "key"))
        if value := each.get("value") or config_maps.get(name, {}).get(key):
            variables[str(each.get("name"))] = str(value)
    return variables
