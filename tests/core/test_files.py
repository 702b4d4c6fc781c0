import pytest

from fancycle.core.errors import InputError
from fancycle.core.files import staged_file, staged_folder
from fancycle.core.workspace import Workspace


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(RuntimeError), staged_file(tmp_path / "a") as staging:
        staging.write_text("new")
        raise RuntimeError
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a": "old"}


def test_of_two_writers_of_a_folder_the_first_to_finish_stays(tmp_path):
    with staged_folder(tmp_path / "out") as slow:
        (slow / "slow").touch()
        with staged_folder(tmp_path / "out") as fast:
            (fast / "fast").touch()
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "fast"]


def test_a_workspace_of_another_format_or_in_an_impossible_place(tmp_path):
    (tmp_path / "FORMAT").write_text("99\n")
    with pytest.raises(InputError, match="format '99'"):
        Workspace.open(tmp_path)
    with pytest.raises(InputError, match="--workspace"):
        Workspace.open(tmp_path / "FORMAT" / "below")
