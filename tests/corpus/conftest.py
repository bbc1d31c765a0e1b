from pathlib import Path

import pytest
from xopen import xopen


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a file, compressed as its name says, into an empty working directory."""
    monkeypatch.chdir(tmp_path)

    def write_file(name, content):
        with xopen(name, "wb", threads=0) as file:
            file.write(content.encode() if isinstance(content, str) else content)
        return Path(name)

    return write_file
