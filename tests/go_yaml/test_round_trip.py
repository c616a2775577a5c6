import pytest

from helm_adopt.go_yaml.load import load_documents
from helm_adopt.go_yaml.round_trip import with_values
from helm_adopt.model.errors import AdoptError


def test_comments_order_indentation_and_spellings_stay():
    text = "# top\nz: yes  # why\nimage:\n    tag: '1'\n    mode: 0644\nlist:\n- a\nempty: {}\n"
    wanted = load_documents(text)[0] | {"image": {"tag": "1.10", "mode": 420, "on": "no"}, "empty": {"a": [1]}}

    result = with_values(text, wanted, {("image", "on"): "seen here", ("z",): "unchanged"}, "f")

    assert result == (
        '# top\nz: yes  # why\nimage:\n    tag: "1.10"\n    mode: 0644\n    "on": "no"  # seen here\n'
        "list:\n- a\nempty:\n    a:\n    - 1\n"
    )


def test_a_file_of_comments_gets_the_values_below_them():
    values = {"text": "a\nb\n", "list": [{"a": 1}], "gone": None}
    comments = {("text",): "one", ("list",): "two", ("gone",): "a\nb: c"}
    result = with_values("# mine", values, comments, "f")
    assert result == "# mine\ntext: |  # one\n  a\n  b\nlist:  # two\n  - a: 1\ngone: null\n"


def test_a_change_that_would_reach_an_alias_is_refused():
    with pytest.raises(AdoptError, match="without changing what else it says"):
        with_values("a: &x\n  k: 1\nb: *x\n", {"a": {"k": 2}, "b": {"k": 1}}, {}, "f")


def test_a_new_null_is_spelled_out_and_an_old_one_stays_as_it_is():
    assert with_values("a:\nb: 1\n", {"a": None, "b": 1, "c": None}, {}, "f") == "a:\nb: 1\nc: null\n"
