import errno
import os

import pytest

from sorter.core.files import write_whole


def test_a_write_to_a_full_disk_names_its_file_and_leaves_it_as_it_was(tmp_path, monkeypatch):
    def no_room(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (path := tmp_path / "corn.toml").write_text("old")
    monkeypatch.setattr(os, "fsync", no_room)
    with pytest.raises(OSError, match=r"No space left.*corn\.toml"):
        write_whole(path, b"new")
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
