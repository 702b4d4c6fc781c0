import random

import pytest
from typer.testing import CliRunner

from fancycle.cli import app
from fancycle.core.config import load_config
from fancycle.core.errors import InputError
from fancycle.ingest.ingest import ingest
from fancycle.validation.validate import validate
from tests.ingest.support import DAY, MARCH, write_csv


def init(out, **flags):
    words = [word for name, value in flags.items() for word in (f"--{name}", str(value))]
    CliRunner().invoke(app, ["init", "--config", str(out), *words], catch_exceptions=False)
    return load_config(out, {"workspace": out.parent / "workspace"})


def totals(config):
    log = ingest(config)
    assert validate(config, log, log.days[-1].day).blockers == ()
    return sum(day.rows for day in log.days), sum(day.clicks for day in log.days)


def test_kuairand_needs_only_its_time_zone(tmp_path, real_data):
    out, folder = tmp_path / "fancycle.toml", real_data / "kuairand"
    config = init(
        out,
        logs=folder / "log_standard.csv.gz",
        items=folder / "video_features_basic.csv.gz",
        users=folder / "user_features.csv.gz",
    )
    assert config.features.context == ("tab",)
    assert "video_duration" in config.features.numeric
    assert "author_id" in set(config.features.item) - set(config.features.numeric)
    text = out.read_text()
    assert "midnight at UTC+8" in text
    assert "play_time_ms" in text.partition("Named like outcomes")[2]
    out.write_text(text.replace('"UTC"', '"Asia/Shanghai"'))
    assert totals(load_config(out, {"workspace": config.workspace})) == (193_695, 87_020)


def test_ranklens_needs_no_edit(tmp_path, real_data):
    folder = real_data / "ranklens"
    config = init(
        tmp_path / "f.toml", logs=folder / "ranking.parquet", items=folder / "metadata.parquet"
    )
    assert config.split.by == "time"
    assert totals(config) == (235_200, 46_125)


def test_a_shop_s_export_with_an_outcome_under_a_harmless_name(tmp_path, monkeypatch):
    chance, rows = random.Random(0), []
    for n in range(600):
        clicked = chance.random() < 0.3
        rows.append(
            {
                "Customer ID": f"c{n % 40}",
                "Artikel": f"{n % 30:04}",
                "Seen": (MARCH + n * DAY // 120) // 1000,
                "Was Clicked": "yes" if clicked else "no",
                "Device": chance.choice(["phone", "desktop"]),
                "Page": "product" if clicked else chance.choice(["home", "search"]),
                'odd "name"\n': chance.choice("ab"),
            }
        )
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "log.csv", [{k.strip(): v for k, v in r.items()} for r in rows])
    items = [{"Artikel": f"{n:04}", "Category": f"k{n % 3}|x", "Price": n + 0.5} for n in range(30)]
    write_csv(tmp_path / "items.csv", items)
    out = tmp_path / "configs/shop.toml"
    config = init(out, logs="log.csv", items="items.csv")
    assert (config.data.time_unit, config.data.list_separator) == ("s", "|")
    assert (config.features.context, config.features.numeric) == (("Device",), ("Price",))
    assert "give away the click, so probably outcomes: Page" in out.read_text()
    assert totals(config) == (600, sum(r["Was Clicked"] == "yes" for r in rows))
    with pytest.raises(InputError, match="--force"):
        init(out, logs="log.csv")


def test_what_it_cannot_tell_it_asks(tmp_path):
    write_csv(tmp_path / "log.csv", [{"a": "x", "b": "y", "date": "01/02/2024"}])
    config = init(tmp_path / "f.toml", logs=tmp_path / "log.csv")
    text = (tmp_path / "f.toml").read_text()
    assert config.data.columns.timestamp == "date"
    assert text.count("To settle") == 5
    assert "data.time_format" in text
