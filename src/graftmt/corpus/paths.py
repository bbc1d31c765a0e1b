"""From the PATH of `--data` or `--text` to the files that it means."""

import glob
import os.path
from pathlib import Path

from graftmt.corpus.formats import READERS, content_suffix, uncompressed
from graftmt.errors import GraftError
from graftmt.languages import Direction, matching_tags, named_language


def corpus_paths(text: str, direction: Direction) -> tuple[Path, ...]:
    """One file that holds both sides, or the source's file and the target's."""
    path = _expand(text)
    if content_suffix(path) in READERS and _is_file(path):
        return (path,)
    sources, targets = (_files_with_prefix(path, language) for language in direction)
    if sources and targets and sources != targets:
        return _only(sources, direction.source), _only(targets, direction.target)
    if text.count(",") == 1 and not _is_file(path):
        source, target = (existing_file(part.strip()) for part in text.split(","))
        _check_aligned_names(source, target, direction)
        return source, target
    expected = " and ".join(f"{path.name}.{language}" for language in direction)
    if found := sources or targets:
        problem = f"Found only {found[0]}, but {direction} needs {expected}"
    elif _is_file(path):
        problem = f"{path} is not in a format that holds both sides of a corpus"
    elif os.path.isdir(path):  # noqa: PTH112
        problem = f"{path} is a folder, not a corpus"
    else:
        problem = f"There is no file {path}, nor {expected} beside it"
    raise GraftError(
        f"{problem}. Give one file ({', '.join(READERS)}), two line-aligned files joined by a "
        f"comma, or the prefix x of x.{direction.source} and x.{direction.target}."
    )


def existing_file(text: str) -> Path:
    """The path of a file that, unlike a pipe, can be read more than once."""
    path = _expand(text)
    if not _is_file(path):
        problem = "is not a regular file" if os.path.lexists(path) else "does not exist"
        raise GraftError(f"{path} {problem}. Give the path of a text file, compressed or not.")
    return path


def _expand(text: str) -> Path:
    # Shells leave `~` alone after `=` or `,`. Unlike pathlib, os.path does not raise for an
    # unknown user, or below for a name that is too long or a folder that is closed.
    return Path(os.path.expanduser(text))  # noqa: PTH111


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113


def _suffix_language(path: Path) -> str | None:
    return named_language(content_suffix(path).removeprefix("."))


def _files_with_prefix(prefix: Path, language: str) -> list[Path]:
    """`x.pt-BR` in any spelling (`x.pt_br`, `x.pt-BR.gz`), or failing that `x.pt`."""
    paths = map(Path, sorted(glob.glob(glob.escape(str(prefix)) + ".*")))  # noqa: PTH207
    tags = {
        path: tag
        for path in paths
        if uncompressed(path).stem == prefix.name and (tag := _suffix_language(path))
    }
    matches = matching_tags(language, tags.values())
    return [path for path, tag in tags.items() if tag in matches and _is_file(path)]


def _only(paths: list[Path], language: str) -> Path:
    if len(paths) > 1:
        raise GraftError(
            f"The {language} side could be {' or '.join(map(str, paths))}. "
            "Name the two files that you mean, joined by a comma."
        )
    return paths[0]


def _check_aligned_names(source: Path, target: Path, direction: Direction) -> None:
    """Refuse two files that would line up and yet teach the wrong thing."""
    for path in source, target:
        if content_suffix(path) in READERS.keys() - {".txt"}:
            raise GraftError(
                f"{path} holds both sides of a corpus, but a comma joins two line-aligned files. "
                "Give each corpus an option of its own."
            )
    if (_suffix_language(target), _suffix_language(source)) == direction:
        raise GraftError(
            f"The files' names say the reverse of {direction}. "
            f"Put the source first: {direction}={target},{source}"
        )
