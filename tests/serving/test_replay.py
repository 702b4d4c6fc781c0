"""Online and offline agree: a replayed day gets the scores of `fancycle score`."""

from datetime import date
from pathlib import Path

import duckdb
import pytest

from benchmarks.replay import difference, offline_scores, ranker, replay
from fancycle.core.config import load_config
from fancycle.core.workspace import Workspace
from fancycle.features.build import build_features
from fancycle.features.schema import raw_inputs
from fancycle.features.split import day_part
from fancycle.ingest.ingest import ingest
from fancycle.models.training import train
from fancycle.serving.export import export
from fancycle.serving.scoring import raw_requests
from fancycle.serving.service import running
from tests.registry.support import publish
from tests.serving.support import copy_of, publish_eve

ROOT = Path(__file__).parents[2]


def scored(config, folder, out):
    log = ingest(config)
    return offline_scores(config, log, log.days[-1].day, folder, out / "scores.parquet")


@pytest.fixture(scope="module")
def slates(exported, pushed, tmp_path_factory):
    config, _, _, folder = exported
    return pushed, scored(config, folder, tmp_path_factory.mktemp("slates")), 4


@pytest.fixture(scope="module")
def kuairand(real_data, tmp_path_factory):
    """One user in 25, with every kind of attribute. Caps are small, so that histories reach them,
    and a third of the clicks come up to two hours late.
    """
    folder, data = tmp_path_factory.mktemp("kuairand"), real_data / "kuairand"
    duckdb.execute(f"""
        COPY (SELECT *, time_ms + (time_ms % 3 = 0)::INT * (time_ms % 7200000) AS click_time
            FROM '{data}/log_standard.csv.gz' WHERE user_id % 25 = 0) TO '{folder}/log.csv'""")
    flags = {
        "workspace": folder / "workspace",
        "data.logs": [str(folder / "log.csv")],
        "data.items": str(data / "video_features_basic.csv.gz"),
        "data.users": str(data / "user_features.csv.gz"),
        "features.history": 4,
        "features.exposures": 8,
        "training.model": "fan",
        "training.max_epochs": 1,
    }
    config = load_config(ROOT / "examples/kuairand.toml", flags)
    log, workspace, day = ingest(config), Workspace.open(config.workspace), date(2022, 5, 5)
    model = export(workspace, train(workspace, build_features(config, log, day), config.training))
    publish(config, model, day)
    return config.workspace, scored(config, model, folder), 1


@pytest.mark.parametrize("remote", [False, True], ids=["embedded", "remote"])
@pytest.mark.parametrize("source", ["slates", "kuairand"])
def test_a_replayed_day_gets_the_offline_scores(request, source, store, remote, tmp_path):
    workspace, offline, every = request.getfixturevalue(source)
    config = publish_eve(copy_of(workspace, tmp_path / "workspace", **store))
    log = ingest(config)
    with ranker(config, remote) as client:
        online = replay(client, config, log, log.days[-1].day, every)
    found = difference(online, offline)
    assert found.impressions > len(offline) / every / 2 > 200
    assert found.largest < 1e-5


def test_the_documented_predict_client_gets_the_offline_scores(exported, slates, config):
    """The function in docs/serving.md, which uses nothing of fancycle."""
    page = (ROOT / "docs/serving.md").read_text(encoding="utf-8")
    [code] = [b.partition("```")[0] for b in page.split("```python\n") if "def predict(" in b]
    assert "fancycle" not in "".join(line for line in code.splitlines() if "import" in line)
    client = {}
    exec(code, client)
    source, log, _, _ = exported
    online = {}
    with running(config) as service:
        for _, padded in raw_requests(source, log, day_part(log, log.days[-1].day)):
            inputs = {name: padded[name] for name in raw_inputs(source.features)}
            answer = client["predict"](service.address, "fan", inputs)
            for row, place in zip(*(padded["item_id"] != "").nonzero(), strict=True):
                key = (padded[name][row] for name in ("user_id", "timestamp", "request_id"))
                online[*key, padded["item_id"][row, place]] = answer[row, place]
    found = difference(online, slates[1])
    assert found.impressions == log.days[-1].rows
    assert found.largest < 1e-5
