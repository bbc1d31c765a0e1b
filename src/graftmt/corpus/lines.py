"""Files and streams as lines of text."""

import codecs
import json
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from graftmt.corpus.code_pages import code_page
from graftmt.errors import GraftError

_BLOCK_BYTES = 1 << 16
_LONGEST_LINE = 2_000_000


def read_lines(source: Path | BinaryIO, languages: Iterable[str] = ()) -> Iterator[str]:
    """Stream the lines of a file, compressed or not, or of a stream, without their ends.

    Only LF and CRLF end a line: any other break would shift one side of a corpus against the other.
    A file that is not in Unicode is taken to be in the Windows code page of its `languages`.
    """
    legacy = isinstance(source, Path) and _is_legacy(source)
    return decode_lines(
        read_blocks(source), _name(source), code_page(languages) if legacy else None
    )


def read_blocks(source: Path | BinaryIO) -> Iterator[bytes]:
    """Stream a source's bytes as they arrive. A file is decompressed."""
    from xopen import xopen

    try:
        with (
            xopen(source, "rb", threads=0)
            if isinstance(source, Path)
            else nullcontext(source) as file
        ):
            # `read` would wait for a full block, and so hold back a line typed into a pipe.
            read = getattr(file, "read1", file.read)
            while block := read(_BLOCK_BYTES):
                yield block
    except Exception as error:  # Each decompressor has exception classes of its own.
        if isinstance(error, OSError) and error.strerror:
            raise GraftError(
                f"Cannot read {_name(source)}: {error.strerror}. "
                "Give the path of a file that you may read."
            ) from error
        raise GraftError(
            f"{_name(source)} is cut short, damaged, or not compressed as its name says "
            f"({error}). Download or compress it again."
        ) from error


def decode_lines(blocks: Iterator[bytes], name: str, encoding: str | None = None) -> Iterator[str]:
    """Split bytes into lines. Without `encoding` they are Unicode: UTF-8, or as a BOM says."""
    first = next(blocks, b"")
    decoder = codecs.getincrementaldecoder(encoding or json.detect_encoding(first))()
    count, unfinished = 0, ""
    for block in chain([first], blocks, [b""]):
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(encoding or error.encoding, "replace")
            line = count + before.count("\n") + 1
            raise GraftError(
                f"{name}, line {line}: byte 0x{error.object[error.start]:02X} is not valid "
                f"{(encoding or error.encoding).upper()}. Save the text as UTF-8, for example "
                "with `iconv -f ITS-ENCODING -t UTF-8`."
            ) from error
        if "\0" in text:
            line = count + text.count("\n", 0, text.index("\0")) + 1
            raise GraftError(
                f"{name}, line {line}: a NUL byte shows that this is not plain text. "
                "Unpack it if it is an archive, or save it as UTF-8 text."
            )
        *lines, unfinished = (unfinished + text).split("\n")
        count += len(lines)
        if len(unfinished) > _LONGEST_LINE:
            raise GraftError(
                f"{name}, line {count + 1}: over {_LONGEST_LINE:,} characters with no line break. "
                "Put each sentence or paragraph on a line of its own."
            )
        for finished in lines:
            yield finished.removesuffix("\r")
    if unfinished:
        yield unfinished


def read_records(path: Path, languages: Iterable[str] = ()) -> Iterator[str]:
    """The lines of a corpus file, which unlike text to translate cannot be one CR-joined line."""
    lines = read_lines(path, languages)
    first, second = next(lines, None), next(lines, None)
    if first is not None and second is None and first.count("\r") > 1:
        raise GraftError(
            f"{path} ends its lines with CR alone, so it would be read as one line. "
            "Save it with LF or CRLF line ends."
        )
    yield from (line for line in (first, second) if line is not None)
    yield from lines


def _is_legacy(path: Path) -> bool:
    """Whether most of its first accented letters are not UTF-8. A stray byte is only a fault."""
    if not path.is_file():  # A pipe can be read only once.
        return False
    block = next((each for each in read_blocks(path) if not each.isascii() or b"\0" in each), b"")
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(block)
    accented = len(text) - len(text.encode("ascii", "ignore"))
    return json.detect_encoding(block) == "utf-8" and 2 * text.count("\ufffd") > accented


def _name(source: Path | BinaryIO) -> str:
    return str(source if isinstance(source, Path) else getattr(source, "name", "The input"))
