import io
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helm_adopt.files import read_file, read_input, write_private_file
from helm_adopt.model.errors import AdoptError

TEXT = "kind: Secret\n# Grüße, 日本 🙂\n"


def read(data):
    return read_input(io.BytesIO(data), "the input")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_every_encoding_and_line_end_reads_the_same(encoding, mark):
    for newline in ("\n", "\r\n", "\r"):
        assert read((mark + TEXT.replace("\n", newline)).encode(encoding)) == TEXT


def test_joined_files_and_bytes_that_are_no_unicode():
    assert read(TEXT.encode("utf-8-sig") * 2) == TEXT * 2
    assert read("# Grüße\nkind: Secret".encode("cp1252")) == "# Gr\ufffd\ufffde\nkind: Secret"
    assert read(b"") == ""


def test_a_pipe_is_read_to_its_end():
    reader, writer = os.pipe()
    os.write(writer, TEXT.encode())
    os.close(writer)
    assert read_file(f"/dev/fd/{reader}") == TEXT
    os.close(reader)


def test_paths_that_are_no_file(tmp_path):
    (tmp_path / "file").touch()
    for path, cause in (("none", "does not exist"), ("", "is a folder"), ("file/below", "cannot read")):
        with pytest.raises(AdoptError, match=cause):
            read_file(tmp_path / path)


@given(st.binary())
def test_any_bytes_give_text_that_can_be_encoded_again(data):
    assert b"\r" not in read(data).encode()


def test_a_private_file_replaces_the_old_one_whole_and_leaves_nothing_else(tmp_path):
    path = tmp_path / "backup"
    path.write_text("old")
    write_private_file(path, b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777, list(tmp_path.iterdir())) == ("new", 0o600, [path])
