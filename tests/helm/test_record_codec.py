import base64
import gzip
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helm_adopt.helm.records.codec import CorruptRecordError, decode_record, encode_record
from helm_adopt.model.errors import AdoptError

RELEASE = {
    "name": "web",
    "info": {"status": "deployed", "last_deployed": "2024-02-29T08:00:00.123456789+01:00", "deleted": ""},
    "chart": {"metadata": {"name": "app"}, "templates": [{"name": "a", "data": "aGk="}], "lock": None},
    "config": {"password": "hunter2", "big": 2**70 + 1, "small": 1e-300, "third": 1 / 3},
    "manifest": "",
    "version": 1,
    "from_a_later_helm": [1],
}
JSON = json.dumps(RELEASE).encode()

# An end-to-end test shows that Helm fails on each.
UNREADABLE = {
    "info is missing": {"info": None},
    "chart.metadata is missing": {"chart": {}},
    "version is not a whole number": {"version": "1"},
    "config is not an object": {"config": ["hunter2"]},
    "manifest is not text": {"manifest": {}},
    "info.last_deployed is not a time with a zone": {"info": {"last_deployed": "2024-01-01T08:00:00"}},
    "info.deleted is not a time": {"info": {"deleted": "2023-02-29T08:00:00Z"}},
    "info.resources.*[0] is not empty": {"info": {"resources": {"v1/Pod": [{}]}}},
    "hooks[0].weight is not a whole number": {"hooks": [{"weight": 1.5}]},
    "one of the hooks is null": {"hooks": [None]},
    "chart.metadata.version is not text": {"chart": {"metadata": {"version": 1}}},
    "chart.files[0].data is not base64": {"chart": {"metadata": {}, "files": [{"data": "hunter2"}]}},
    "chart.lock.generated is not a time": {"chart": {"metadata": {}, "lock": {"generated": ""}}},
}


def b64(data):
    return base64.b64encode(data).decode()


def failure(stored, kind="ConfigMap"):
    with pytest.raises(CorruptRecordError) as caught:
        decode_record(kind, stored)
    assert "hunter2" not in caught.value.cause
    return caught.value


def test_the_layers_are_helms():
    packed = base64.b64decode(encode_record("ConfigMap", RELEASE))
    assert json.loads(gzip.decompress(packed)) == RELEASE
    assert packed[4:8] == bytes(4), "no time stamp"
    assert encode_record("Secret", RELEASE) == b64(b64(packed).encode())


def test_forms_that_helm_accepts():
    in_two_members = gzip.compress(JSON[:9]) + gzip.compress(JSON[9:])
    for stored in (b64(JSON), base64.encodebytes(gzip.compress(JSON)).decode(), b64(in_two_members)):
        assert decode_record("ConfigMap", stored) == RELEASE


def test_the_failing_layer_is_named():
    packed = gzip.compress(JSON)
    assert "Secret's own base64" in failure("?", "Secret").cause
    for stored, cause in (
        ("", "empty"),
        (b64(packed)[:-1], "Helm's base64"),
        (b64(packed[:-20]), "gzip layer is cut short"),
        (b64(packed[:-8] + bytes(8)), "gzip layer is damaged"),
        (b64(packed + b"junk"), "gzip layer is damaged"),
        (b64(JSON[:-1]), "JSON is not valid"),
        (b64(b"[]"), "not an object"),
        (b64(b'{"config": {"a": 1e999}}'), "out of range"),
        (b64(b"[" * 100_000), "nested"),
    ):
        assert cause in failure(stored).cause


def test_the_start_of_a_truncated_record_is_kept():
    stored = encode_record("Secret", RELEASE | {"manifest": random.Random(1).randbytes(5000).hex()})
    assert failure(stored[: len(stored) // 2 + 1], "Secret").partial == {
        key: RELEASE[key] for key in ("name", "info", "chart", "config")
    }
    assert failure(b64(b"junk")).partial is None


@pytest.mark.parametrize("flaw", UNREADABLE)
def test_what_helm_cannot_read_is_neither_read_nor_written(flaw):
    payload = RELEASE | UNREADABLE[flaw]
    error = failure(b64(json.dumps(payload).encode()))
    assert flaw in error.cause
    assert error.partial == payload
    with pytest.raises(AdoptError, match="could not read"):
        encode_record("Secret", payload)


def test_the_size_limit_counts_helms_base64_only():
    def holding(size):
        return RELEASE | {"manifest": b64(random.Random(1).randbytes(size))}

    assert len(encode_record("Secret", holding(760_000))) > 2**20
    with pytest.raises(AdoptError, match="at most 1,048,576"):
        encode_record("Secret", holding(790_000))


numbers = st.integers() | st.floats(allow_nan=False, allow_infinity=False)


@given(st.sampled_from(["Secret", "ConfigMap"]), st.dictionaries(st.text(), numbers | st.text() | st.lists(numbers)))
def test_values_survive_exactly(kind, config):
    payload = RELEASE | {"config": config}
    assert repr(decode_record(kind, encode_record(kind, payload))) == repr(payload)


@given(st.integers(0, 200), st.integers(0, 200), st.text(max_size=4))
def test_damage_is_never_misread(start, length, junk):
    stored = encode_record("ConfigMap", RELEASE)
    try:
        assert decode_record("ConfigMap", stored[:start] + junk + stored[start + length :]) == RELEASE
    except CorruptRecordError as error:
        assert "hunter2" not in error.cause
