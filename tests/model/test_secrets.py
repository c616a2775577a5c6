import base64
import json
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helm_adopt.chart.select import password_fields
from helm_adopt.helm.records.mask import RecordMask
from helm_adopt.model.changes import diff_objects
from helm_adopt.model.refs import Ref
from helm_adopt.model.secrets import Redactor, is_credential_name, masked, passwords_in
from helm_adopt.values.secrecy import looks_secret
from tests.support.objects import config_map, manifest

PEM = "-----BEGIN {0}PRIVATE KEY-----\nMIIEvQ\n{1}\nAoGBAK\n-----END {0}PRIVATE KEY-----\n"
NAMES = [
    "DB_PASSWORD",
    "PGPASSWORD",
    "dbPass",
    "MYSQL_PWD",
    "S3_ACCESS_KEY",
    "awsSecretAccessKey",
    "DB_CREDENTIALS",
    "client-secret",
    "apiKey",
    "JWT_SECRET",
    "VAULT_SECRET_ID",
    "SECRET_KEY_BASE",
    "masterauth",
    "requirepass",
    "Authorization",
    "encryption-key",
    "API_TOKEN_2",
]
# @@ stands for the credential.
TEXTS = [
    PEM.format("", "@@"),
    PEM.format("OPENSSH ", "@@").partition("-----END")[0],
    json.dumps({"key": PEM.format("RSA ", "@@")}),
    "port 6379\nrequirepass @@\n",
    'masterauth "@@"  # of the primary',
    "sentinel auth-pass main @@",
    "db:\n  password:\n    @@\n  port: 1",
    "<password><![CDATA[@@]]></password>",
    "    client-key-data: @@",
    "dsn: https://@@@sentry.example.com/1",
    "redis-server --requirepass @@ --port 1",
    "--db-password=two @@",
    "Bearer @@",
    "define( 'DB_PASSWORD', '@@' );",
    "mysql -uroot -p@@ shop",
    "/usr/bin/mysqldump -h db \\\n  -p'a @@' shop",
    "redis-cli -h cache -a @@ ping",
    "user app on >first >@@ ~* +@all",
    "- routing_key: @@",
    "service_key: @@",
    "api_keys:\n- first\n- '@@'\nport: 1",
    "<name>fs.s3a.secret.key</name>\n  <value>@@</value>",
    "Authorization: Basic @@",
    "curl -H 'Authorization: token @@' https://api",
    "curl -s -u admin:@@ https://api",
    "proxy_set_header X-Api-Key @@;",
    "db:\n  password: two words @@\n  port: 1\n",
    "db:\n  password: no @@\n",
    "db:\n  password: |\n    first\n    @@\n  port: 1\n",
    "env:\n- name: API_TOKEN\n  value: @@\n",
    "db: {user: shop, password: @@}",
    '{"db":{"client-secret":"a\\"@@"}}',
    '[{"name":"DB_PASS","value":"@@"}]',
    json.dumps(json.dumps({"password": "@@"})),
    '{"tokens": ["first", "@@"]}',
    "[db]\npassword = @@\n",
    "spring.datasource.password=a;b,c&@@",
    "password:@@",
    "# password: @@",
    "password: $2a$10$@@",
    "password: ${DB:-@@}",
    "<server><password>@@</password></server>",
    "$cfg['password'] = '@@';",
    "CREATE USER shop WITH PASSWORD '@@';",
    "Server=db;User Id=shop;Password=a @@;Encrypt=true",
    "DefaultEndpointsProtocol=https;AccountName=shop;AccountKey=@@",
    "host=db password=@@ sslmode=require",
    "jdbc:mysql://db/shop?user=shop&password=@@&ssl=true",
    "redis://:@@@cache:6379",
    "amqp://shop:a@b@@@queue/",
    "dsn: shop:@@@tcp(db:3306)/shop",
    "session eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.@@",
    'spec.password: Invalid value: "@@": too short',
]
HARMLESS = [
    *({name: "plain-1"} for name in ("secretName", "passwordFile", "existingSecret", "tlsSecret", "BYPASS_CACHE")),
    *({name: "3600"} for name in ("tokenTTL", "MAX_TOKENS", "TOKENIZERS_PARALLELISM", "PASSWORD_MIN_LENGTH")),
    *({"password": text} for text in ("", "$(DB_PASSWORD)", "${DB}", "/run/secrets/db", "{{ .password }}", "false")),
    *(
        {"text": text}
        for text in (
            "secretName: login\npasswordFile: /path\ntokenTTL: 30\nautomountServiceAccountToken: false\n",
            'password: ""\ntoken:\n  audience: api\ncredentials: {}\nsecrets: []\n',
            '{"credentials": {"user": "shop"}, "useToken": true, "password": ""}',
            "ghcr.io/external-secrets/external-secrets:v0.9.1",
            "image: sealed-secrets:0.24.5",
            "http://token-service:8080/a@b",
            "arn:aws:secretsmanager:eu-west-1:1:secret:shop",
            "postgres://shop:$(DB_PASSWORD)@db/shop",
            'PGPASSWORD=$PW psql -h db\nexport TOKEN="$(cat /run/token)"\ncurl -H "Authorization: Bearer $TOKEN"',
            "server_tokens off;\nproxy_pass http://app:80;\nfastcgi_pass php:9000;\n",
            "define('DB_HOST', 'db'); fields = ['password', 'user']",
            'mysql -P3306 -p shop\nmysql -p"$PW" -p$(cat /pw)\nfind /var/lib/mysql -print\nredis-cli -a $PW -p 6379',
            "routing_key: orders.*\nimagePullSecrets:\n- registry\n- mirror\nsecrets:\n- name: login\n",
            ".data.password: expected string, got a number",
            "echo user app >users.txt",
            "<name>fs.s3a.endpoint</name><value>s3</value>",
            "password_encryption = scram-sha-256",
            "Password rules are in the wiki. It uses Basic authentication.",
            'cannot patch "login" with kind Secret: Secret "login" is invalid',
            'secrets "login" is forbidden: User "ci" cannot get it',
            "-----BEGIN CERTIFICATE-----\nMIIEvQ\n-----END CERTIFICATE-----\n",
        )
    ),
]


def outputs(data):
    """Returns what a diff and `release show` print of a ConfigMap, and whether `chart` and `values` object to it."""
    body = config_map("conf", data)
    ref, record = Ref.of_object(body), {"manifest": json.dumps(body)}
    changes = [change.to_json() for change in diff_objects(ref, config_map("conf", {"other": "1"}), body)]
    printed = json.dumps([changes, RecordMask([record]).record(record)])
    return printed, bool(password_fields(ref, body, Redactor())), looks_secret(("conf",), data, Redactor())


@pytest.mark.parametrize("data", [*({name: "@@"} for name in NAMES), *({"text": text} for text in TEXTS)], ids=str)
def test_a_credential_reaches_no_output(data):
    printed, *objections = outputs({key: text.replace("@@", "s3cr3tW0rd", 1) for key, text in data.items()})

    assert "s3cr3t" not in printed and objections == [True, True]


@pytest.mark.parametrize("data", HARMLESS, ids=str)
def test_what_is_no_credential_stays_readable(data):
    printed, *objections = outputs(data)

    assert "hidden)" not in printed and '"hidden": true' not in printed and objections == [False, False]


@pytest.mark.parametrize("before", ["", "u:", "app:", "admin:"])
def test_a_known_password_is_found_in_base64_wherever_it_starts(before):
    assert Redactor(["Xk29fq-77"]).finds(base64.b64encode(f"{before}Xk29fq-77@db".encode()).decode())
    assert not Redactor(["Xk29fq-77"]).finds(base64.b64encode(f"{before}another@db".encode()).decode())


@pytest.mark.parametrize("length", [6, 7, 8, 300, 301, 302])
def test_a_known_password_of_any_length_is_hidden_in_base64_with_the_end_of_its_line(length):
    password = ("Xk29fq-" * 50)[:length] + "\n"
    assert Redactor([password]).redact(base64.b64encode(password.encode()).decode()).rstrip("=") == "(hidden)"


def test_a_known_password_is_found_as_urlquery_and_to_json_spell_it():
    secrets = Redactor(['p@ss "w&rd'])
    assert secrets.finds(base64.b64encode(rb'{"x":"p@ss \"w\u0026rd"}').decode())
    assert secrets.redact(base64.b64encode(b'bobby:x:p@ss "w&rd@db').decode()) == "Ym9iYnk6(hidden)"
    assert secrets.redact(r'//u:p%40ss+%22w%26rd@db "p@ss \"w\u0026rd"') == '//u:(hidden)@db "(hidden)"'


def test_only_a_default_password_that_the_values_also_use_otherwise_is_a_plain_word():
    defaults = {"image": "bitnami/postgresql", "dbPassword": "postgres", "adminPassword": "horsebattery"}
    assert set(passwords_in({}, defaults)) == {"horsebattery"}
    assert set(passwords_in({"dbPassword": "postgres"}, defaults)) == {"horsebattery", "postgres"}


def test_a_client_s_password_is_hidden_in_a_list_of_arguments():
    assert masked(["redis-cli", "-a", "s3cr3t", "ping"]) == ["redis-cli", "-a", "(hidden)", "ping"]
    assert masked(["mysqladmin", "-ps3cr3t", "-p$(PW)"]) == ["mysqladmin", "(hidden)", "-p$(PW)"]
    assert masked(["curl", "-u", "admin:s3cr3t", "http://es"]) == ["curl", "-u", "(hidden)", "http://es"]
    assert masked(["sqlcmd", "-U", "sa", "-P", "s3cr3t"]) == ["sqlcmd", "-U", "sa", "-P", "(hidden)"]
    assert masked(["sh", "-c", "mongosh -p s3cr3t a.js"]) == ["sh", "-c", "mongosh -p (hidden) a.js"]
    assert masked(["ls", "-a", "dir", "-print"]) == ["ls", "-a", "dir", "-print"]


@pytest.mark.parametrize("kind", ["", "RSA ", "EC ", "OPENSSH ", "ENCRYPTED "])
def test_a_private_key_in_base64_is_hidden(kind):
    assert masked(f"data: {base64.b64encode(PEM.format(kind, 'x').encode()).decode()}") == "data: (hidden)"


@settings(derandomize=True, max_examples=300)
@given(
    template=st.sampled_from(TEXTS),
    word=st.text(string.ascii_letters + string.digits + "_-", max_size=40),
    around=st.lists(st.sampled_from([each["text"] for each in HARMLESS if "text" in each]), min_size=2, max_size=2),
    line_end=st.sampled_from(["\n", "\r\n"]),
)
def test_a_credential_is_hidden_among_other_lines_and_those_before_it_are_kept(template, word, around, line_end):
    template = template.replace("=two @@", "=@@")  # on a line of a script, a flag's value is one word
    text = "\n".join([around[0], template.replace("@@", f"X9{word}m4rker", 1), around[1]]).replace("\n", line_end)

    shown = masked(text)

    assert "m4rker" not in shown and shown.startswith(around[0].replace("\n", line_end))


def test_a_diff_says_that_a_hidden_part_changes():
    def change(old, new):
        bodies = [config_map("conf", {"text": text}) for text in (old, new)]
        return diff_objects(Ref.of_object(bodies[0]), *bodies)[0]

    old, new = PEM.format("", "old-line"), PEM.format("", "new-line")

    assert change(old, new).hidden
    assert change(f"a\n{old}", f"b\n{old}").reason == ""
    both = change(f"a\n{old}", f"b\n{new}")
    assert both.reason == "a hidden part changes too"
    assert both.after == "b\n-----BEGIN PRIVATE KEY-----\n(hidden)\n-----END PRIVATE KEY-----\n"


def test_a_schema_describes_credentials_and_holds_none():
    spec = {"properties": {"password": {"description": "For example, password: abc"}, "token": "string"}}
    crd = manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", spec=spec)
    ref = Ref.of_object(crd)

    assert [each.after for each in diff_objects(ref, crd | {"spec": {}}, crd)] == [
        "For example, password: abc",
        "string",
    ]
    assert password_fields(ref, crd, Redactor()) == []


@pytest.mark.parametrize("key", ["username", "tls.crt", "database", "passwordFile", "AWS_ACCESS_KEY_ID", "author"])
def test_other_keys_of_a_secret_are_no_credentials(key):
    assert not is_credential_name(key)
