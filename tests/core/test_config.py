from pathlib import Path

import pytest

from fancycle.core.config import Config, load_config
from fancycle.core.errors import InputError


def load(folder, text, overrides=None):
    (folder / "fancycle.toml").write_text(text, encoding="utf-8")
    return load_config(folder / "fancycle.toml", overrides)


@pytest.mark.parametrize(
    "text, message",
    [
        ('[data]\ntimezon = "UTC"', r"data.timezon is not a setting. Did you mean data.timezone\?"),
        ("[featurs]\nhistory = 5", r"featurs is not a setting. Did you mean features\?"),
        ("[training]\nhistory = 5", r"Did you mean features.history\?"),
        ('[data]\nuser_id = "u"', r"Did you mean data.columns.user_id\?"),
        ("[ab.arms.b]\nwieght = 1", r"Did you mean ab.arms.b.weight\?"),
        ("qqqq = 1", "qqqq is not a setting. docs/config.md"),
        ("[features]\nhistory = 0", "features.history: should be greater than or equal to 1"),
        ('[features]\nuser = "age"', "features.user: should be a list"),
        ('[data]\ntimezone = "Berlin"', "data.timezone: not an IANA time zone"),
        ('[data]\nencoding = "base64"', "data.encoding: not a text encoding"),
        ("data = 3", "data: should be a table"),
        ("[data]\nlogs = logs.csv", r"not valid TOML.*line 2"),
    ],
)
def test_an_error_names_the_file_and_the_key(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as error:
        load(tmp_path, text)
    assert "fancycle.toml" in str(error.value)


def test_an_error_never_repeats_a_secret(tmp_path):
    with pytest.raises(InputError, match=r"alerts\.webhook") as error:
        load(tmp_path, '[alerts]\nwebhook = "ftp://hunter2"\nwebhok = "hunter2"')
    assert "hunter2" not in str(error.value)


def test_paths_in_the_file_are_relative_to_it_and_flags_win(tmp_path):
    text = (
        '\ufeffworkspace = "w"\n[data]\nlogs = ["a/*.csv", "s3://b/c"]\nitems = "i"\nusers = "/u"'
    )
    config = load(tmp_path, text, {"data.items": "mine.csv", "data.users": None})
    assert config.workspace == tmp_path / "w"
    assert config.data.logs == (str(tmp_path / "a/*.csv"), "s3://b/c")
    assert (config.data.items, config.data.users) == ("mine.csv", "/u")


def test_the_file_is_optional_unless_it_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_config() == Config()
    with pytest.raises(InputError, match=r"Cannot read other\.toml"):
        load_config(Path("other.toml"))
