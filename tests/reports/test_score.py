import json
import shutil
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from fancycle import api
from fancycle.cli import app
from tests.registry.support import publish
from tests.reports.oracles import looped_gauc, pairwise_auc


@pytest.fixture(scope="module")
def live(exported, tmp_path_factory):
    """A config whose workspace has the log and a live model, and the day that gated it."""
    config, log, trained, folder = exported
    workspace = tmp_path_factory.mktemp("live")
    shutil.copytree(config.workspace / "log", workspace / "log")
    config = config.model_copy(update={"workspace": workspace})
    publish(config, folder, log.days[-1].day, trained_until=trained.trained_until)
    return config, log.days[-1].day


def test_the_workspace_alone_is_enough(live, tmp_path):
    (config, day), out = live, tmp_path / "new" / "scores.parquet"
    flags = ["--workspace", str(config.workspace), "--date", str(day), "--out", str(out), "--json"]
    said = json.loads(CliRunner().invoke(app, ["score", *flags], catch_exceptions=False).stdout)
    rows, keys = pd.read_parquet(out), ["user_id", "item_id", "timestamp", "clicked"]
    logged = pd.read_parquet(Path(config.data.logs[0]) / f"{day}.parquet")
    assert sorted(map(tuple, rows[keys].values)) == sorted(map(tuple, logged[keys].values))
    clicked, score, users = (rows[name].to_numpy() for name in ("clicked", "score", "user_id"))
    assert said["auc"] == pytest.approx(pairwise_auc(clicked, score)) and said["auc"] > 0.6
    assert said["gauc"] == pytest.approx(looped_gauc(clicked, score, users))
    assert (said["model"], said["trained_on_date"]) == ("fan", False)


def test_it_says_when_the_model_trained_on_the_day(live, tmp_path):
    config, day = live
    scored = api.score(config, date=day - timedelta(1), out=tmp_path / "scores.parquet")
    assert scored.trained_on_date and f"trained on {scored.date}" in str(scored)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "din"}, "no live model 'din'. Choose from fan"),
        ({"date": "2024-04-01"}, "no impressions on 2024-04-01"),
        ({"date": "1 April"}, "YYYY-MM-DD"),
        ({"out": "scores.csv"}, "such as scores.parquet"),
    ],
)
def test_bad_input_is_explained(live, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(api.InputError, match=message):
        api.score(live[0], **arguments)
    assert not list(tmp_path.iterdir())


def test_a_model_that_the_config_names_is_not_swapped_for_another(live):
    with pytest.raises(api.InputError, match="no live model 'dicycle'"):
        api.score(api.configure(workspace=live[0].workspace, model="dicycle"))


def test_a_file_of_the_log_is_never_overwritten(live):
    config, day = live
    source = Path(config.data.logs[0]) / f"{day}.parquet"
    before = source.read_bytes()
    with pytest.raises(api.InputError, match="log's own files"):
        api.score(config, out=source)
    assert source.read_bytes() == before
