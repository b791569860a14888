import os

import pytest

from jaxtree.storage.atomic import write_atomically


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert os.listdir(tmp_path) == ["out"]


def test_a_replaced_file_keeps_its_permissions_and_its_links(tmp_path):
    path, link = tmp_path / "out", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with write_atomically(link) as file:
        file.write(b"new")
        assert path.read_text() == ""
    assert link.is_symlink()
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize(("name", "message"), [(".", "is a folder"), ("no/out", "no folder")])
def test_a_path_that_cannot_be_a_file_is_refused(tmp_path, name, message):
    with pytest.raises((ValueError, OSError), match=message), write_atomically(tmp_path / name):
        pass
