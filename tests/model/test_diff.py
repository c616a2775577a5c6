import pytest
from hypothesis import given
from hypothesis import strategies as st

from helm_adopt.cli.console import printable
from helm_adopt.model.changes import changes_of, diff_objects
from helm_adopt.model.objects import merged
from helm_adopt.model.refs import Ref
from helm_adopt.model.secrets import Redactor
from helm_adopt.model.steps import Edit, Patch, edits_between, merge_patch

WORKLOAD = Ref("apps", "Deployment", "ns", "web")
KEYS = st.sampled_from("abc")
TREES = st.dictionaries(
    KEYS, st.recursive(st.integers(0, 2) | st.lists(st.integers(0, 1)), lambda inner: st.dictionaries(KEYS, inner))
)


def diff(before, after, secrets=None, ref=WORKLOAD):
    return [(each.key, each.before, each.after) for each in diff_objects(ref, before, after, secrets)]


def test_list_items_are_matched_by_name_and_a_new_order_is_a_change():
    before = {"env": [{"name": "A", "value": "1"}, {"name": "B", "value": "1"}]}
    after = {"env": [{"name": "B", "value": "2"}, {"name": "A", "value": "1"}]}

    assert diff(before, after) == [("env[name=B].value", "1", "2"), ("env[order]", ["A", "B"], ["B", "A"])]


def test_a_write_of_a_whole_list_shows_only_the_fields_that_differ():
    before, after = ([{"name": "web", "image": image, "args": ["serve"]}] for image in ("app:1", "app:2"))

    (change,) = changes_of(Patch(WORKLOAD, "", "", (Edit(("spec", "containers"), before, after),)))

    assert (change.key, change.before, change.after) == ("spec.containers[name=web].image", "app:1", "app:2")


@pytest.mark.parametrize(
    ("parent", "image", "shown"),
    [
        ("containers", "postgres:16", "postgres:16"),
        ("containers", "r/Zq9xKv72/db:1", None),
        ("links", "postgres", None),
    ],
)
def test_an_image_is_shown_if_a_secret_holds_only_its_programs_name(parent, image, shown):
    before, after = ({parent: [{"name": "db", "image": each}]} for each in ("old:1", image))

    assert diff(before, after, Redactor(["postgres", "Zq9xKv72"]))[0][2] == shown


def test_secret_values_are_hidden_wherever_they_stand():
    copy = "kubectl.kubernetes.io/last-applied-configuration"
    after = {
        "metadata": {"annotations": {copy: "{}"}},
        "env": [{"name": "DB_PASSWORD", "value": "literal"}],
        "args": ["--url=db://user:correct-horse@host"],
        "secretName": "shown",
    }

    assert diff({}, after, Redactor(["correct-horse"])) == [
        (copy, None, None),
        ("env[name=DB_PASSWORD]", None, None),
        ("args", None, None),
        ("secretName", None, "shown"),
    ]
    assert diff({}, {"data": {"key": "dmFsdWU="}}, ref=Ref("", "Secret", "ns", "db")) == [("data.key", None, None)]


@given(TREES, TREES)
def test_the_edits_between_two_bodies_turn_one_into_the_other(before, after):
    assert merged(before, merge_patch(edits_between(before, after))) == after


@given(st.text(st.characters(codec=None)))
def test_printable_text_has_no_control_character(text):
    shown = printable(text + "\x1b\x9b\n\u202e")

    assert not any(ord(each) < 0x20 or 0x7F <= ord(each) <= 0x9F or each == "\u202e" for each in shown)
    assert shown.endswith(r"\x1b\x9b\n\u202e")


@pytest.mark.parametrize(
    "value",
    [
        *({"env": [{"name": name, "value": "s3cr3t"}]} for name in ("DB_PASS", "MYSQL_PWD", "dbPass", "ADMIN_PW")),
        {"env": [{"name": "URL", "value": "postgres://user:s3cr3t@db/shop"}]},
        {"env": [{"name": "DSN", "value": "user:s3cr3t@tcp(db:3306)/shop"}]},
        {"args": ["--password=s3cr3t", "--db-token", "s3cr3t"]},
        {"command": ["sh", "-c", "login --password s3cr3t && PGPASSWORD=s3cr3t psql"]},
        {"data": {"app.ini": 'level = debug\ndb_password = "s3cr3t s3cr3t"\n'}},
    ],
)
def test_a_credential_outside_a_secret_is_hidden_before_and_after(value):
    assert diff({}, value)
    assert "s3cr3t" not in str([diff({}, value), diff(value, {})])


def test_what_only_looks_like_a_credential_is_shown():
    value = {"env": [{"name": "BYPASS_CACHE", "value": "http://cache/a@b"}], "args": ["--passive", "yes"]}
    assert [after for _, _, after in diff({}, value)] == [value["env"][0], value["args"]]


@given(st.lists(st.text("abc", min_size=6, max_size=9), max_size=5), st.text("abc", max_size=30))
def test_the_redactor_finds_what_a_plain_search_does(values, text):
    secrets = Redactor(values)
    assert secrets.finds(text) == any(value in text for value in values)
    assert not any(value in secrets.redact(text) for value in values)
