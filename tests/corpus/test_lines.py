import io
import os
from pathlib import Path

import pytest

from graftmt.corpus.lines import read_lines
from graftmt.errors import GraftError


@pytest.mark.parametrize("mark", "\r\u2028\u2029\x85\v\f\x1c\x1d\x1e")
def test_only_lf_and_crlf_end_a_line(mark):
    stream = io.BytesIO(f"a{mark}b\r\n\nc\nd".encode())
    assert list(read_lines(stream)) == [f"a{mark}b", "", "c", "d"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_bom_is_honoured_and_characters_survive_block_ends(write, encoding):
    path = write("x", ("\ufeff" + "Ċaj 猫 😀\r\n" * 20_000).encode(encoding))
    assert list(read_lines(path)) == ["Ċaj 猫 😀"] * 20_000


def test_empty_input_has_no_lines():
    assert list(read_lines(io.BytesIO())) == []


def test_a_line_is_given_while_the_pipe_is_still_open():
    read_end, write_end = os.pipe()
    with os.fdopen(read_end, "rb") as reader, os.fdopen(write_end, "wb", buffering=0) as writer:
        lines = read_lines(reader)
        for line in "a", "second":
            writer.write(f"{line}\n".encode())
            assert next(lines) == line


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_archive_is_read_whole_or_refused(write, suffix):
    path = write(f"x.{suffix}", "one\ntwo\n")
    assert list(read_lines(path)) == ["one", "two"]
    path.write_bytes(path.read_bytes()[:-6])
    with pytest.raises(GraftError, match=f"x.{suffix} is cut short"):
        list(read_lines(path))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"fine\n" * 30_000 + "káva\n".encode("cp1250"), "x, line 30001: byte 0xE1 .*UTF-8"),
        ("one\nž".encode()[:-1], "x, line 2: byte 0xC5"),
        ("да нет\n".encode("utf-16-le"), "x, line 1: a NUL byte"),
    ],
    ids=["code page", "cut character", "UTF-16 without BOM"],
)
def test_undecodable_bytes_are_located(write, content, message):
    with pytest.raises(GraftError, match=message):
        list(read_lines(write("x", content)))


@pytest.mark.parametrize("name", ["missing.txt", ""])
def test_missing_file_and_folder_are_named(tmp_path: Path, name):
    with pytest.raises(GraftError, match=f"Cannot read .*{(tmp_path / name).name}"):
        list(read_lines(tmp_path / name))
