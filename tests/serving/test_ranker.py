"""Rank and Record, through the client, with models trained on planted fatigue."""

import itertools
import pickle
import shutil
from collections import Counter

import grpc
import numpy as np
import pyarrow.parquet as pq
import pytest

from fancycle.core.clock import HOUR
from fancycle.core.config import Config
from fancycle.core.config.ab import AbConfig
from fancycle.core.workspace import Workspace
from fancycle.experiments.assignment import assign
from fancycle.experiments.report import write_report
from fancycle.features.build import build_features
from fancycle.features.catalogue import latest_catalogue
from fancycle.ingest import erasure
from fancycle.ingest.ingest import ingest
from fancycle.models.training import train
from fancycle.serving import state
from fancycle.serving.client import RankerClient, Ranking
from fancycle.serving.export import export
from fancycle.serving.model_info import INFO_FILE, ModelInfo
from fancycle.serving.ranker.ranker_pb2 import RankRequest
from fancycle.serving.ranker.ranker_pb2_grpc import RankerStub
from fancycle.serving.service import running
from tests.registry.support import changed, march, publish
from tests.serving.support import (
    ITEMS,
    NOON,
    client_of,
    copy_of,
    eventually,
    free_port,
    publish_eve,
    recorded,
    scores,
    status_of,
)
from tests.support import tiny_config


@pytest.fixture(scope="module")
def shared(pushed, tmp_path_factory):
    """One server for the tests that keep to users of their own."""
    config = publish_eve(copy_of(pushed, tmp_path_factory.mktemp("shared")))
    config = changed(config, features={"context": ("tab", "speed"), "numeric": ("speed",)})
    with running(config) as service, RankerClient(service.address, timeout=60) as client:
        yield config, client, service.address


def catalogue(config, name="items"):
    folder = config.workspace / latest_catalogue(Workspace(config.workspace)).path
    return (
        pq.read_table(folder / f"{name}.parquet")
        .sort_by("item_id" if name == "items" else "category_id")
        .to_pylist()
    )


def lines_of(config, user):
    return [row for row in recorded(config) if row["user_id"] == user]


@pytest.fixture
def default_model(tmp_path):
    """A server for the default model, trained on the simulated log."""
    config = tiny_config(tmp_path, model="fancycle")
    log, workspace = ingest(config), Workspace.open(config.workspace)
    trained = train(workspace, build_features(config, log, march(11)), config.training)
    publish(config, export(workspace, trained), march(11))
    with client_of(publish_eve(config)) as client:
        yield config, client


def test_skips_lower_a_category_and_a_click_restores_it(default_model):
    config, client = default_model

    def levels(category):
        """The category's mean score and fatigue at first, after six skips, and after a click."""
        group = [row["item_id"] for row in catalogue(config) if row["category_id"] == category]
        user, probe, shown, found = f"tiring-{category}", group[:3], group[3:4], []
        hours = (NOON + hour * HOUR for hour in itertools.count())
        for requests in ([], [[]] * 6, [shown]):
            for clicked in requests:
                client.record(client.rank(user, shown, timestamp=next(hours)), shown, clicked)
            ranked = client.rank(user, probe, timestamp=next(hours)).items
            found.append(np.mean([(item.score, item.fatigue) for item in ranked], axis=0))
        return found

    each = [levels(row["category_id"]) for row in catalogue(config, "categories")]
    (fresh, tired, rested), (no_fatigue, fatigue, _) = np.transpose(each)
    assert all(tired < fresh) and all(rested > tired)
    assert tired.mean() < 0.7 * fresh.mean()
    assert rested.mean() > 0.8 * fresh.mean()
    assert fatigue.mean() > no_fatigue.mean()


def test_the_very_next_rank_sees_a_click_on_the_servers_clock(shared):
    config, client, _ = shared
    first = client.rank("hasty", ITEMS)
    client.record(first, ITEMS, ITEMS[:1])
    second = client.rank("hasty", ITEMS)
    [click] = [row["click_time"] for row in lines_of(config, "hasty") if row["clicked"]]
    assert first.timestamp <= click < second.timestamp
    ahead = Ranking("hasty", second.timestamp + 4000)  # From a replica whose clock is fast.
    client.record(ahead, ITEMS)
    assert client.rank("hasty", ITEMS).timestamp > ahead.timestamp


def test_record_logs_each_fact_once(shared):
    config, client, _ = shared
    context = {"tab": 2.0, "speed": 0.5}
    ranking = client.rank(" logged ", ["item-1", "new"], context, NOON, {"new": "toys"})
    for _ in range(2):
        client.record(ranking, ["new"])
    client.record(ranking, ["new", "item-1"])
    for _ in range(2):
        client.record(ranking, ["new", "item-1"], ["new"], {"new": NOON + 5})
    first, second, click = lines_of(config, "logged")
    assert first == {
        "user_id": "logged",
        "item_id": "new",
        "category_id": "toys",
        "timestamp": NOON,
        "clicked": False,
        "click_time": None,
        "request_id": ranking.request_id,
        "position": 0,
        "arm": None,
        "model": "fan",
        "model_version": 1,
        "score": scores(ranking)["new"],
        "fallback": False,
        "tab": "2",
        "speed": 0.5,
    }
    assert (second["item_id"], second["position"]) == ("item-1", 1)
    assert second["category_id"] in {row["category_id"] for row in catalogue(config)}
    assert click == first | {"clicked": True, "click_time": NOON + 5}


def test_items_come_best_first_and_once(shared):
    _, client, address = shared
    ranking = client.rank("user-1", ITEMS * 2, timestamp=NOON)
    assert sorted(item.item_id for item in ranking.items) == sorted(ITEMS)
    assert ranking.items == sorted(ranking.items, key=lambda item: -item.score)
    assert client.rank("user-1", []).items == []
    with grpc.insecure_channel(address) as channel:  # With no deadline.
        answer = RankerStub(channel).Rank(RankRequest(user_id="u", item_ids=ITEMS))
    assert len(answer.scores) == len(answer.fatigue) == len(ITEMS)


@pytest.mark.parametrize(
    "fault",
    [
        {"user_id": " "},
        {"user_id": "\ud800"},
        {"item_ids": ["a", ""]},
        {"item_ids": ["é" * 257]},
        {"item_ids": list(map(str, range(5001)))},
        {"timestamp": NOON // 1000},
        {"timestamp": NOON * 1000},
        {"context": {"tabs": "1"}},
        {"context": {"speed": "fast"}},
        {"context": {"speed": 1e300}},
    ],
)
def test_a_bad_request_is_refused(shared, fault):
    good = {"user_id": "u", "item_ids": ITEMS}
    assert status_of(shared[1].rank, **good | fault) == "INVALID_ARGUMENT"


def test_an_erased_user_is_a_stranger_and_is_not_recorded(shared):
    config, client, _ = shared
    stranger = scores(client.rank("nobody", ITEMS, timestamp=NOON + HOUR))
    ranking = client.rank("leaving", ITEMS, timestamp=NOON)
    client.record(ranking, ITEMS, ITEMS[:2])
    assert scores(client.rank("leaving", ITEMS, timestamp=NOON + HOUR)) != stranger
    erasure.erase_user(config, "leaving")
    state.erase_user(config, "leaving")
    client.record(ranking, ITEMS, ITEMS[:3])
    assert scores(client.rank("leaving", ITEMS, timestamp=NOON + HOUR)) == stranger
    assert not lines_of(config, "leaving")


def test_any_replica_takes_a_record(pushed, store, tmp_path):
    config = publish_eve(copy_of(pushed, tmp_path / "workspace", **store))
    with client_of(config) as one, client_of(config) as other:
        ranking = one.rank("user-1", ITEMS, timestamp=NOON)
        before = scores(one.rank("user-1", ITEMS, timestamp=NOON + 1))
        for client in (other, one):
            client.record(pickle.loads(pickle.dumps(ranking)), ITEMS)
        after = [scores(c.rank("user-1", ITEMS, timestamp=NOON + 1)) for c in (one, other)]
    assert before != after[0] == after[1]
    assert len(recorded(config)) == len(ITEMS)


def test_arms_get_their_models_and_the_report_reads_the_log(exported, config, tmp_path):
    publish(changed(config, registry={"name": "other"}), exported[3], march(11))
    arms = {
        "control": {"model": "fan", "weight": 3},
        "treatment": {"model": "other", "label": "canary"},
    }
    config = config.model_copy(update={"ab": AbConfig(arms=arms)})
    users, served = [f"user-{number}" for number in range(80)], Counter()
    with client_of(config) as client:
        for number, user in enumerate(users):
            ranking = client.rank(user, ITEMS, timestamp=NOON + 24 * HOUR)
            assert ranking.arm == assign(user, config.ab)
            assert ranking.model == arms[ranking.arm]["model"]
            client.record(ranking, ITEMS[:4])
            client.record(ranking, [], ITEMS[: number % 3])
            served[ranking.arm] += 1
    log = ingest(config)
    assert (log.days[-1].rows, log.days[-1].clicks) == (320, 79)
    report = write_report(config, log, tmp_path / "report", "control").model_dump(by_alias=True)
    assert {name: arm["users"] for name, arm in report["arms"].items()} == served


def test_it_follows_the_live_model_and_the_catalogue(exported, config):
    with client_of(config) as client:
        before = scores(client.rank("nobody", ITEMS, timestamp=NOON))
        state.publish_state(config, ingest(config), march(11))
        eventually(lambda: scores(client.rank("nobody", ITEMS, timestamp=NOON)) != before)
        publish(changed(config, registry={"name": "other"}), exported[3], march(11))

        def moved():
            ranking = client.rank("nobody", ITEMS)
            return scores(ranking) and ranking.model == "other"

        eventually(moved)
    with client_of(changed(config, training={"model": "fan"})) as client:
        assert client.rank("nobody", ITEMS).model == "fan"


def test_a_remote_version_with_other_caps_gets_its_own_inputs(exported, config, tmp_path):
    forgetful = shutil.copytree(exported[3], tmp_path / "forgetful")
    info = ModelInfo.of(forgetful)
    features = info.features.model_copy(update={"history": 1, "exposures": 1})
    info.model_copy(update={"features": features}).write(forgetful / INFO_FILE)
    many = [f"item-{number}" for number in range(120)]  # Two rows of a fixed-width request.
    with running(config) as models, RankerClient(models.address, timeout=60) as local:
        with client_of(changed(config, serving={"tf_serving": models.address})) as remote:
            before = scores(remote.rank("user-1", many, timestamp=NOON))
            publish(changed(config, training={"model": "fan"}), forgetful, march(11))
            eventually(lambda: local.rank("user-1", ITEMS).model_version == 2)
            after = scores(remote.rank("user-1", many, timestamp=NOON))
        assert after == pytest.approx(scores(local.rank("user-1", many, timestamp=NOON)), abs=1e-5)
    assert after != pytest.approx(before, abs=1e-3)


def test_with_the_model_server_down_it_ranks_by_click_rate_until_it_is_back(config):
    port = free_port()
    groups = {row["category_id"]: row for row in catalogue(config, "categories")}
    rates = {"unknown": 0}
    for item in catalogue(config):
        group = groups[item["category_id"]]
        prior = group["category_clicks"] / (group["category_impressions"] + 20)
        rates[item["item_id"]] = (item["item_clicks"] + 20 * prior) / (
            item["item_impressions"] + 20
        )
    with client_of(changed(config, serving={"tf_serving": f"127.0.0.1:{port}"})) as client:
        ranking = client.rank("user-1", rates)
        assert (ranking.fallback, ranking.model_version) == (True, 0)
        assert "UNAVAILABLE" in ranking.fallback_reason
        assert {item.item_id: item.score for item in ranking.items} == pytest.approx(rates)
        client.record(ranking, ITEMS[:1])
        assert [(row["fallback"], row["model_version"]) for row in recorded(config)] == [
            (True, None)
        ]
        with running(config, port):
            eventually(lambda: not client.rank("user-1", ITEMS).fallback)


def test_a_context_column_called_model_reaches_the_next_run(tmp_path):
    config = Config(workspace=tmp_path, features={"context": ["model"]})
    with client_of(config) as client:
        for user, context in (("u", {"model": "phone"}), ("v", {})):
            client.record(client.rank(user, ["i"], context, NOON), ["i"])
    log = ingest(config)
    rows = pq.read_table(tmp_path / log.days[0].path).sort_by("user_id")
    assert [value or "" for value in rows["context_attribute_model"].to_pylist()] == ["phone", ""]
