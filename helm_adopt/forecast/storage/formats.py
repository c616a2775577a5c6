"""Which steps between two versions of a program its files survive, as far as the images' names and tags tell."""

import re
from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from helm_adopt.model.refs import Json
from helm_adopt.model.workloads import containers_of

Version = tuple[int, ...]


class Effect(Enum):
    SAFE = "safe"
    RISKY = "risky"  # whether it does harm depends on something that no tag shows
    REFUSED = "refused"  # the new image is known not to start on the old files


SAFE, RISKY, REFUSED = Effect


class Step(NamedTuple):
    program: str
    old: str
    new: str
    effect: Effect
    is_one_way: bool  # the step back would be refused
    why: str
    way: str  # empty for a safe step
    source: str


class Gap(NamedTuple):
    """Has its effect on a step whose one end is older than `before`, while the other is `since` or newer."""

    before: Version
    since: Version
    effect: Effect = REFUSED


class Program(NamedTuple):
    name: str
    source: str
    oldest: Version  # a lower number is somebody's own count of their builds
    newest: int = 30  # and so is a higher first number
    series: int = 2  # how many numbers name a series; a step within one is a patch
    two_numbers_before: Version = ()
    up: Effect = SAFE  # to a newer series
    down: Effect = REFUSED  # to an older series
    patch_down: Effect = SAFE
    gaps_up: tuple[Gap, ...] = ()
    gaps_down: tuple[Gap, ...] = ()
    other_libc: Effect = SAFE
    way: str = "restore a backup that the version to run can read"


def _stops(*series: Version) -> tuple[Gap, ...]:
    """Series that a step up may not skip."""
    return tuple(Gap(each, (*each[:-1], each[-1] + 1)) for each in series)


def _formats(*versions: Version, effect: Effect = REFUSED) -> tuple[Gap, ...]:
    """Versions that changed the format of the files."""
    return tuple(Gap(each, each, effect) for each in versions)


_ANY = (100,)
_DUMP = "dump the data with the old version, and restore it into the new one on an empty volume"
_COPY = "copy the keys from the running server into one on an empty volume"

# fmt: off
PROGRAMS = {
    "postgres": Program("PostgreSQL", 'Its manual, "Upgrading a PostgreSQL Cluster"; wiki, "Locale data changes"',
        (8,), series=1, two_numbers_before=(10,), up=REFUSED, other_libc=RISKY, way=_DUMP),
    "mysql": Program("MySQL", 'MySQL manual, "Upgrade Paths" and "Downgrading"', (5,), 40, patch_down=RISKY,
        gaps_up=_stops((5, 7), (8, 0), (8, 4), (9,)), gaps_down=(Gap((8, 0, 35), (8, 0)),), way=_DUMP),
    "mariadb": Program("MariaDB", 'MariaDB Knowledge Base, "Downgrading Between Major Versions"', (5,), down=RISKY,
        way=_DUMP),
    "mongo": Program("MongoDB", "MongoDB release notes, upgrade and downgrade pages", (2,),
        gaps_up=_stops((3, 2), (3, 4), (3, 6), (4, 0), (4, 2), (4, 4), (5,), (6,), (7,), (8, 0)), way=_DUMP),
    "elasticsearch": Program("Elasticsearch", "Elastic's upgrade guides; NodeMetadata.java", (5,), patch_down=REFUSED,
        gaps_up=(Gap((7, 17), (8,)), Gap((8, 18), (9,)), Gap((8, 19), (9, 2)))),
    "opensearch": Program("OpenSearch", "OpenSearch's NodeMetadata.java", (1,), patch_down=REFUSED),
    "rabbitmq": Program("RabbitMQ", "RabbitMQ's upgrade guide", (3,), down=RISKY,
        gaps_up=_stops(*((3, minor) for minor in range(8, 14)), (4, 2))),
    "redis": Program("Redis", "Redis's rdb.h and rdb.c", (2,), down=SAFE, way=_COPY,
        gaps_down=_formats((5, 0), (7, 0), (7, 2), (7, 4)) + _formats(*((8, n) for n in range(10)), effect=RISKY)),
    "valkey": Program("Valkey", "Valkey's rdb.h", (7,), down=SAFE, gaps_down=_formats((9,)), way=_COPY),
    "kafka": Program("Kafka", 'Kafka documentation, "Upgrading"', (1,), down=RISKY, gaps_up=(Gap((3, 3), (4,)),),
        way="check that the older version supports the cluster's metadata.version"),
    "etcd": Program("etcd", "etcd's upgrade and downgrade guides", (3,), down=RISKY,
        gaps_up=_stops(*((3, minor) for minor in range(1, 10))), gaps_down=_formats((3, 5)),
        way="follow etcd's downgrade guide, or restore a snapshot that the older version took"),
    "influxdb": Program("InfluxDB", 'The image\'s entrypoint.sh; InfluxDB documentation, "Downgrade InfluxDB"', (1,),
        down=RISKY, gaps_up=(*_formats((3,)), Gap((2,), (2,), RISKY)), gaps_down=_formats((2,), (3,)),
        way="convert the files as InfluxDB's guide for this step says, or write the data anew"),
    "prometheus": Program("Prometheus", "Prometheus's migration guide", (1,), down=SAFE, gaps_up=_formats((2,)),
        gaps_down=(*_formats((2,)), Gap((2, 55), (3,))), way="keep a version that reads the files, or start empty"),
    "grafana": Program("Grafana", "Grafana's upgrade guides", (4,), down=RISKY),
    "gitlab": Program("GitLab", 'GitLab\'s upgrade_path.yml; "Roll back to earlier GitLab versions"', (8,),
        patch_down=RISKY, gaps_up=_stops((15, 0), (15, 4), (15, 11), (16, 3), (16, 7), (16, 11), (17, 3), (17, 5),
            (17, 8), (17, 11), *((major, minor) for major in range(18, 30) for minor in (2, 5, 8, 11)))),
    "nextcloud": Program("Nextcloud", "The image's docker-entrypoint.sh", (9,), 60, series=1, patch_down=REFUSED,
        gaps_up=_stops(*((major,) for major in range(10, 60)))),
}
# From one program to its fork, or back. The numbers of the two do not compare, so only `gaps_down` applies.
FORKS = {
    ("redis", "valkey"): Program("Redis", "Valkey's migration guide", (), gaps_down=(Gap(_ANY, (7, 4)),), way=_COPY),
    ("valkey", "redis"): Program("Valkey", "The rdb.h of Redis and of Valkey", (),
        gaps_down=(Gap(_ANY, (9,)), *_formats((7, 2))), way=_COPY),
    ("mysql", "mariadb"): Program("MySQL", "MariaDB's MDEV-29254", (), gaps_down=(Gap(_ANY, (8,)),), way=_DUMP),
    ("mariadb", "mysql"): Program("MariaDB", 'lefred.be, "How to Migrate from MariaDB to MySQL 8.0"', (),
        gaps_down=(Gap(_ANY, (10, 6)),), way=_DUMP),
}
# The default data folders of the official image and of Bitnami's, from their Dockerfiles and Bitnami's *-env.sh.
_FOLDERS = {
    "postgres": ("/var/lib/postgresql/data", "/bitnami/postgresql/data"),
    "mysql": ("/var/lib/mysql", "/bitnami/mysql/data"),
    "mariadb": ("/var/lib/mysql", "/bitnami/mariadb/data"),
    "mongo": ("/data/db", "/bitnami/mongodb/data/db"),
    "redis": ("/data", "/bitnami/redis/data"),
}
_ALIASES = {alias: name for name, aliases in {
    "postgres": "postgresql postgresql-repmgr postgis pgvector timescaledb timescaledb-ha pgautoupgrade "
        "pgvecto-rs percona-distribution-postgresql",
    "mongo": "mongodb mongodb-sharded mongodb-community-server percona-server-mongodb",
    "mysql": "mysql-server percona percona-server percona-xtradb-cluster",
    "redis": "redis-cluster", "valkey": "valkey-cluster", "elasticsearch": "elasticsearch-oss",
    "grafana": "grafana-oss grafana-enterprise", "gitlab": "gitlab-ce gitlab-ee",
}.items() for alias in aliases.split()}
# fmt: on

# What precedes the program's version in the tag, where another version leads: an extension's, Strimzi's or Scala's.
_TAG_PREFIXES = dict.fromkeys(("pgvector", "pgvecto-rs", "timescaledb", "timescaledb-ha"), r"(?:.*-)?pg") | {
    "kafka": r"(?:.*-kafka-|2\.1[123]-)?"
}
# Their tags are the program's versions. A bare number of anyone else's may count builds.
_PUBLISHERS = re.compile(r"|library|bitnami\w*|percona|cloudnative-pg|valkey|pgautoupgrade|mysql|mongodb|apache")
_VERSION = r"(\d{1,2}(?:\.\d{1,3}){0,2})(?:(?:alpha|beta|rc)\d*)?(?:$|[-_]|\.\d)"


class _Image(NamedTuple):
    name: str
    key: str
    version: Version
    is_alpine: bool


def program_of(image: str) -> str:
    """The last segment of an image's name, or the program that it is known to be a build or a fork of."""
    name = _name_and_tag(image)[0]
    key = _ALIASES.get(name, name)
    return {"valkey": "redis", "mariadb": "mysql"}.get(key, key)


def programs_of(workload: Json) -> frozenset[str]:
    return frozenset(program_of(str(each.get("image") or "")) for each in containers_of(workload))


def default_folder(image: str) -> str:
    """The folder in which an official image or one of Bitnami's keeps its data, unless it is told another."""
    (name, tag), publisher, found = _name_and_tag(image), _publisher(image), _read(image)
    official, bitnami = _FOLDERS.get(_ALIASES.get(name, name), ("", ""))
    if publisher.startswith("bitnami") or re.search(r"-debian-\d+-r\d+$", tag):
        return bitnami
    if name not in _FOLDERS or not re.fullmatch(r"(docker\.io/|(.*/)?library/)?[^/]*", image):
        return ""  # a mirror may hold either build
    if name == "postgres" and not (found and found.version < (18,)):
        return f"/var/lib/postgresql/{found.version[0]}/docker" if found else ""
    return official


def upgrades_files(image: str) -> int | None:
    """The major version of PostgreSQL to which this image converts older files by itself, if it does."""
    found = _read(image)
    return found.version[0] if found and found.name == "pgautoupgrade" else None


def step_between(old_image: str, new_image: str) -> Step | None:
    """What the new image does on the files of the old one. None if the tags show no step, or do not decide it."""
    old, new = _read(old_image), _read(new_image)
    if not old or not new or not (program := _row(old, new)):
        return None
    if (new.name, new.version) == ("mysql", (8,)) and old.version < (8,):
        new = new._replace(version=(8, 4))  # the last series that this tag has stood for
    verdicts = _verdicts(old, new)
    if len({effect for effect, _ in verdicts}) > 1:
        return None
    effect, stop = verdicts[0]
    was, will_be = (f"{PROGRAMS[each.key].name} {_text(each.version)}" for each in (old, new))
    verb = {SAFE: "starts", RISKY: "may not work", REFUSED: "does not start"}[effect]
    why, way = f"{will_be} {verb} on the files of {was}", "" if effect is SAFE else program.way
    if stop:
        way = f"upgrade to {program.name} {_text(stop)} first"
    if effect is SAFE and old.is_alpine != new.is_alpine and program.other_libc is not SAFE:
        effect, way = program.other_libc, "stay on the same base image, or run REINDEX right after the deploy"
        why = (
            f"the new image of {program.name} has another C library, which may sort text differently and spoil indexes"
        )
    elif was == will_be:
        return None
    is_one_way = all(back is REFUSED for back, _ in _verdicts(new, old))
    return Step(program.name, _text(old.version), _text(new.version), effect, is_one_way, why, way, program.source)


def _row(old: _Image, new: _Image) -> Program | None:
    return PROGRAMS[old.key] if old.key == new.key else FORKS.get((old.key, new.key))


def _verdicts(old: _Image, new: _Image) -> list[tuple[Effect, Version]]:
    """The effect, and the first stop that is skipped, for each pair of versions that the two tags may stand for."""
    program = _row(old, new)
    assert program
    if (old.key, old.version) == (new.key, new.version):
        return [(SAFE, ())]
    pairs = [(a, b) for a in _meanings(old.version, new.version) for b in _meanings(new.version, old.version)]
    if old.key != new.key:
        return [(_worst(gap.effect for gap in _spanned(program.gaps_down, b, a)), ()) for a, b in pairs]
    return [(SAFE, ()) if new.name == "pgautoupgrade" and a < b else _judge(program, a, b) for a, b in pairs]


def _meanings(version: Version, other: Version) -> list[Version]:
    """A short tag floats: it may be the first or the last version that begins so, or the other tag's."""
    starts = [version, other] if other[: len(version)] == version else [version]
    return [(*start, filler, filler)[:3] for start in starts for filler in (0, 999)]


def _judge(program: Program, old: Version, new: Version) -> tuple[Effect, Version]:
    length = 2 if old < program.two_numbers_before else program.series
    is_patch = old[:length] == new[:length]
    if new < old:
        gaps = _spanned(program.gaps_down, new, old)
        return _worst([program.patch_down if is_patch else program.down, *(gap.effect for gap in gaps)]), ()
    gaps = _spanned(program.gaps_up, old, new)
    stop = next((gap.before for gap in gaps if gap.before < gap.since), ())
    return _worst([SAFE if is_patch else program.up, *(gap.effect for gap in gaps)]), stop


def _spanned(gaps: Iterable[Gap], low: Version, high: Version) -> list[Gap]:
    return [gap for gap in gaps if low < gap.before and high >= gap.since]


def _worst(effects: Iterable[Effect]) -> Effect:
    return max(effects, key=list(Effect).index, default=SAFE)


def _name_and_tag(image: str) -> tuple[str, str]:
    name, _, tag = image.partition("@")[0].rpartition("/")[2].partition(":")
    if found := re.fullmatch(r"postgresql-(\d\d)(-(c\d+s|centos\d|rhel\d))?", name):  # Red Hat's tags count builds
        return "postgresql", f"{found[1]}-"
    return name, tag


def _publisher(image: str) -> str:
    name = image.rpartition("/")[0].rpartition("/")[2]
    return "" if re.search(r"[.:]|^localhost$", name) else name


def _read(image: str) -> _Image | None:
    name, tag = _name_and_tag(image)
    key = _ALIASES.get(name, name)
    if key not in PROGRAMS or not (found := re.match(_TAG_PREFIXES.get(name, "v?") + _VERSION, tag)):
        return None
    version = tuple(map(int, found[1].split(".")))
    is_alpine = "alpine" in tag or name == "timescaledb"
    is_a_count = tag.isdecimal() and not _PUBLISHERS.fullmatch(_publisher(image))
    is_possible = version >= PROGRAMS[key].oldest and version[0] <= PROGRAMS[key].newest
    return _Image(name, key, version, is_alpine) if is_possible and not is_a_count else None


def _text(version: Version) -> str:
    return ".".join(map(str, version))
