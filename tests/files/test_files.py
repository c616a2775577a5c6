import gzip
import io
import os
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helm_adopt.files import read_file, read_input
from helm_adopt.model.errors import AdoptError

TEXT = "kind: Secret\n# Grüße, 日本 🙂\n"


def read(data):
    return read_input(io.BytesIO(data), "the input")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_every_encoding_and_line_end_reads_the_same(encoding, mark):
    for newline in ("\n", "\r\n", "\r", "\r\r\n"):
        assert read((mark + TEXT.replace("\n", newline)).encode(encoding)) == TEXT


def test_windows_1252_and_joined_files():
    assert read("Secret “a” é".encode("cp1252")) == "Secret “a” é"
    assert read(TEXT.encode("utf-8-sig") * 2) == TEXT * 2
    assert read(b"") == ""


def test_a_pipe_is_read_to_its_end():
    reader, writer = os.pipe()
    os.write(writer, TEXT.encode())
    os.close(writer)
    assert read_file(f"/dev/fd/{reader}") == TEXT
    os.close(reader)


@pytest.mark.parametrize(
    ("data", "cause"),
    [(gzip.compress(b"a"), "archive"), (random.Random(1).randbytes(2000), "binary"), (bytes(512), "binary")],
    ids=["gzip", "random", "zeros"],
)
def test_junk_is_refused(data, cause):
    with pytest.raises(AdoptError, match=cause):
        read(data)


def test_paths_that_are_no_file(tmp_path):
    (tmp_path / "file").touch()
    for path, cause in (("none", "does not exist"), ("", "is a folder"), ("file/below", "cannot read")):
        with pytest.raises(AdoptError, match=cause):
            read_file(tmp_path / path)


@given(st.binary())
def test_any_bytes_give_encodable_text_or_a_clear_error(data):
    try:
        text = read(data)
    except AdoptError as error:
        assert error.next_step
    else:
        assert b"\r" not in text.encode()
