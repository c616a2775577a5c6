import random

import pytest

from helm_adopt.forecast.storage.formats import PROGRAMS, Effect, program_of, step_between, upgrades_files

DIGEST = "@sha256:" + "1" * 64
STEPS = f"""
postgres:15.4 postgres:16.1 refused
postgres:16 postgres:15 refused
postgres:16.4 postgres:16.1 safe
postgres:16 postgres:16.1 safe
postgres:9.5.3 postgres:9.6.1 refused
postgres:9.6.3 postgres:9.6.1 safe
postgres:9 postgres:9.6 none
postgres:18.1 postgres:19beta3 refused
postgres:17.6-alpine3.23 postgres:17.6 risky
postgres:17-alpine postgres:18 refused
postgres:17-bookworm postgres:17-trixie none
postgres:17 postgres:latest none
postgres:17 postgres none
postgres:17 postgres{DIGEST} none
postgres:17 postgres:20240101 none
postgres:17 postgres:12ab34c none
corp/postgres:1.2.0 corp/postgres:2.0.0 none
mirror.example:5000/library/postgres:17.6{DIGEST} mirror.example:5000/postgres:18.6{DIGEST} refused
bitnami/postgresql:15.4.0-debian-11-r45 bitnamilegacy/postgresql:16.0.0-debian-11-r3 refused
bitnami/postgresql:17.6.0-debian-12-r0 bitnamilegacy/postgresql:17.6.0-debian-12-r4 none
postgres:16 postgis/postgis:17-3.5 refused
postgis/postgis:17-3.4 postgis/postgis:17-3.5 none
timescale/timescaledb:2.17.0-pg16-oss timescale/timescaledb:latest-pg17 refused
timescale/timescaledb:2.17.0-pg17 timescale/timescaledb:3.0.0-pg17 none
pgvector/pgvector:pg16 pgvector/pgvector:0.8.6-pg17-trixie refused
postgres:15 pgautoupgrade/pgautoupgrade:17-bookworm one-way
postgres:18 pgautoupgrade/pgautoupgrade:17-bookworm refused
pgautoupgrade/pgautoupgrade:16-bookworm postgres:17 refused
mysql:5.7 mysql:8.0 one-way
mysql:5.7 mysql:8.4 refused
mysql:8.0.40 mysql:9.1 refused
mysql:8.2 mysql:9.1 refused
mysql:8.4 mysql:26.7 refused
mysql:9.7 mysql:26.7 one-way
mysql:8 mysql:8.4 none
mysql:8.4 mysql:8 none
mysql:8.0.40 mysql:8.0.36 risky
mysql:8.0.33 mysql:8.0.32 refused
mysql:5.7 mysql:8 refused
mysql:8.0 mariadb:11.4 refused
mysql:5.7 mariadb:10.3 safe
mariadb:11.4 mysql:8.4 refused
mongo:4.0 mongo:4.4 refused
mongo:4.2 mongo:4.4 one-way
percona/percona-server:8.0.36-28 percona/percona-server:5.7.44 refused
percona/percona-server-mongodb:5.0.14-12 percona/percona-server-mongodb:7.0.8-5 refused
tensorchord/pgvecto-rs:pg14-v0.2.0 tensorchord/pgvecto-rs:pg16-v0.2.0 refused
tensorchord/pgvecto-rs:pg14-v0.2.0 tensorchord/pgvecto-rs:pg14-v0.3.0 none
rhel9/postgresql-15:1-54 rhel9/postgresql-16:1-20 refused
rhel9/postgresql-15:1-54 rhel9/postgresql-15:9.5 none
acme/postgres:41 acme/postgres:42 none
acme/postgres:41.0 acme/postgres:42.0 none
acme/postgres:15 acme/postgres:16 none
acme/postgres:15.4 acme/postgres:16.1 refused
mirror.example/postgres:15 mirror.example/postgres:16 refused
mariadb:10.5 mariadb:11.4 safe
mariadb:11.4 mariadb:10.11 risky
mariadb:11.4.3 mariadb:11.4.2 safe
mariadb:10 mariadb:10.11 none
mongo:6 mongo:7 one-way
mongo:5.0.9 bitnami/mongodb:7.0.2 refused
mongo:7.0 mongo:8.2 refused
mongo:8.0 mongo:8.3 one-way
elasticsearch:7.10.2 elasticsearch:7.17.0 one-way
elasticsearch:7.16.3 elasticsearch:8.1.0 refused
elasticsearch:8.18.0 elasticsearch:9.0.0 one-way
elasticsearch:8.18.0 elasticsearch:9.2.0 refused
opensearch:2.11.1 opensearch:2.11.0 refused
rabbitmq:3.11.2-management rabbitmq:3.13.0-management refused
rabbitmq:3.13.7 rabbitmq:4.2.0 safe
rabbitmq:4.2.0 rabbitmq:4.1.0 risky
rabbitmq:4.1.0 rabbitmq:4.3.0 refused
redis:6.2 redis:7.4 one-way
redis:6.2 redis:5.0 safe
redis:7.4.1 redis:7.2.5 refused
redis:8.2.1 redis:7.4.0 risky
redis:8.2.1 redis:8.2.0 safe
redis:7-alpine redis:7.2 none
redis:7.2.4 valkey/valkey:7.2.4 safe
redis:7.2 valkey/valkey:9.0 one-way
redis:7.4 valkey/valkey:8.0 refused
valkey/valkey:8.0 redis:7.0 refused
valkey/valkey:9.0 valkey/valkey:8.1 refused
apache/kafka:3.9.0 apache/kafka:4.0.0 safe
bitnami/kafka:3.2.3 bitnami/kafka:4.0.0 refused
strimzi/kafka:0.45.0-kafka-3.9.0 strimzi/kafka:0.46.0-kafka-3.8.0 risky
etcd:v3.4.30 etcd:v3.6.0 refused
etcd:v3.6.0 etcd:v3.5.21 risky
etcd:v3.4.30 etcd:3.5.21-0 one-way
influxdb:1.8 influxdb:2.7 risky
influxdb:2.7 influxdb:3-core refused
prom/prometheus:v2.54.0 prom/prometheus:v3.0.0 one-way
prom/prometheus:v3.0.0 prom/prometheus:v2.55.1 safe
grafana/grafana:11.0.0 grafana/grafana:10.4.2 risky
gitlab/gitlab-ce:17.11.2-ce.0 gitlab/gitlab-ee:18.2.0-ee.0 one-way
gitlab/gitlab-ce:18.2.0-ce.0 gitlab/gitlab-ce:18.6.0-ce.0 refused
nextcloud:30.0.8-fpm nextcloud:32.0.0-fpm refused
nextcloud:31.0.8 nextcloud:31.0.7 refused
nextcloud:30 nextcloud:31 one-way
postgres-exporter:15 postgres-exporter:16 none
redis-exporter:7.4 redis-exporter:7.2 none
mysqld-exporter:8.4 mysqld-exporter:8.0 none
bitnami/redis-sentinel:7.4 bitnami/redis-sentinel:7.2 none
kafka-ui:4.0 kafka-ui:3.0 none
postgres/operator:15 postgres/operator:16 none
"""


@pytest.mark.parametrize("row", STEPS.strip().splitlines())
def test_the_effect_of_a_step(row):
    old, new, expected = row.split()
    step = step_between(old, new)
    found = "none" if not step else "one-way" if step.effect is Effect.SAFE and step.is_one_way else step.effect.value
    assert found == expected


def test_a_step_says_why_and_what_to_do():
    step = step_between("mongo:4.4.29", "mongo:7.0")
    assert (step.program, step.old, step.new) == ("MongoDB", "4.4.29", "7.0")
    assert step.why == "MongoDB 7.0 does not start on the files of MongoDB 4.4.29"
    assert step.way == "upgrade to MongoDB 5 first"
    assert step_between("postgres:15", "postgres:16").way.startswith("dump the data")
    assert step_between("redis:7.4", "valkey:8").why == "Valkey 8 does not start on the files of Redis 7.4"


def test_names_of_one_program_fold():
    images = ["bitnami/postgresql:16", "postgis/postgis", f"mongodb{DIGEST}", "valkey/valkey:8", "host:5000/a/web:1"]
    assert list(map(program_of, images)) == ["postgres", "postgres", "mongo", "redis", "web"]


def test_only_pgautoupgrade_converts_files():
    images = ["pgautoupgrade/pgautoupgrade:17-alpine", "pgautoupgrade/pgautoupgrade:latest", "postgres:17"]
    assert list(map(upgrades_files, images)) == [17, None, None]


@pytest.mark.parametrize("name", PROGRAMS)
def test_what_holds_for_any_versions(name):
    draw = random.Random(name).randrange
    for _ in range(300):
        series, patch = f"{name}:{PROGRAMS[name].oldest[0] + draw(12)}.{draw(20)}", draw(40)
        old, other = f"{series}.{patch}", f"{name}:{PROGRAMS[name].oldest[0] + draw(12)}.{draw(20)}.{draw(40)}"
        assert step_between(old, f"{series}.{patch + 1 + draw(9)}").effect is Effect.SAFE
        assert step_between(old, old) is step_between(series, f"mirror.example/{series}") is None
        if step := step_between(old, other):
            assert step.is_one_way == (step_between(other, old).effect is Effect.REFUSED)
            assert bool(step.way) == (step.effect is not Effect.SAFE)
