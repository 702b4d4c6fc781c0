import numpy as np
import pytest
import tensorflow as tf
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fancycle.core.clock import DAY, HOUR
from fancycle.features.build import build_features
from fancycle.features.sharding import window
from fancycle.features.split import Part
from fancycle.features.transform.calendar import calendar_slot, local_time
from fancycle.features.transform.fatigue import spectrum
from fancycle.features.transform.graph import SavedTransform
from tests.features import oracle
from tests.features.support import (
    END,
    LAST_DAY,
    START,
    ZONE,
    features_of,
    ingested,
    random_rows,
    raw_chunks,
)

seeds = st.integers(0, 10_000)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    config, log = ingested(random_rows(0), tmp_path_factory.mktemp("built"))
    features = build_features(config, log, LAST_DAY)
    items = (config.workspace / features.vocabularies / "item.txt").read_text().splitlines()
    transform = SavedTransform(config.workspace / features.transform, config.features)
    return transform, items, features.layout.click_rate


@settings(max_examples=4, phases=[Phase.generate])
@given(seeds)
def test_features_equal_a_plain_loop(built, tmp_path_factory, seed):
    transform, items, prior = built
    rows = random_rows(seed, requests=170)
    found = features_of(rows, tmp_path_factory.mktemp("log"), transform)
    assert len(found) == len(rows)
    for row in rows:
        features, raw = found[row["request_id"], row["item_id"]]
        clicks, series = oracle.clicks(rows, row), oracle.series(rows, row)
        assert items[features["item"]] == row["item_id"]
        assert [items[i] for i in features["click_item"]] == [r["item_id"] for r in clicks]
        ages = [(row["timestamp"] - r["click_time"]) / 3_600_000 for r in clicks]
        assert_allclose(features["click_age"], ages, rtol=1e-6)
        assert features["slot"] == oracle.slot(row["timestamp"])
        assert_array_equal(features["click_slot"], [oracle.slot(r["click_time"]) for r in clicks])
        assert_array_equal(features["series"], series)
        fourier = features["amplitude"] * np.exp(1j * features["phase"])
        assert_allclose(fourier, np.fft.rfft(series), atol=1e-4)
        assert (raw["item_impressions"], raw["item_clicks"]) == oracle.counts(rows, row, "item_id")
        assert raw["fatigue_label"] == oracle.fatigue_label(rows, row, END)
        statistics, mood = oracle.user_statistics(rows, row, prior)
        assert_allclose(features["user_statistics"], statistics, atol=1e-4)
        assert_allclose(features["user_mood"], mood, atol=1e-4)
        assert_allclose(features["levels"], oracle.levels(rows, row), atol=1e-4)
        assert_allclose(features["statistics"], oracle.statistics(rows, row, prior), atol=1e-4)


@settings(max_examples=4, phases=[Phase.generate])
@given(seeds)
def test_own_clicks_and_later_events_change_no_feature(built, tmp_path_factory, seed):
    rows = random_rows(seed)
    cut = sorted(row["timestamp"] for row in rows)[len(rows) // 3 + seed % 100]
    changed = [
        row | {"clicked": not row["clicked"], "click_time": None if row["clicked"] else cut}
        if row["timestamp"] == cut
        else row | {"clicked": False, "click_time": None}
        if row["clicked"] and row["click_time"] >= cut
        else row
        for row in rows
        if row["timestamp"] <= cut
    ]
    later = [row for row in random_rows(seed + 1) if row["timestamp"] >= cut]
    changed += [row | {"request_id": "new-" + row["request_id"]} for row in later]
    before, after = (
        features_of(r, tmp_path_factory.mktemp("log"), built[0]) for r in (rows, changed)
    )
    for row in rows:
        if row["timestamp"] <= cut:
            key = row["request_id"], row["item_id"]
            for name, value in before[key][0].items():
                assert_allclose(after[key][0][name], value, atol=1e-6, err_msg=name)


@pytest.mark.parametrize(("days_late", "remembered"), [(0, False), (3, True)])
def test_a_day_before_the_look_back_is_read_only_for_its_late_clicks(
    tmp_path, days_late, remembered
):
    old = {"user_id": "u", "request_id": "old", "timestamp": START + HOUR, "item_id": "early"}
    old |= {"category_id": "c", "tab": "t", "clicked": True}
    old["click_time"] = old["timestamp"] + days_late * DAY
    new = old | {"request_id": "new", "timestamp": START + 7 * DAY + HOUR, "item_id": "late"}
    config, log = ingested([old, new | {"clicked": False, "click_time": None}], tmp_path)
    part = Part(start=new["timestamp"], end=END)
    [(chunk, words)] = raw_chunks(config, log, part)
    history = [words[item] for item in chunk.lists["clicks"].columns["click_item_id"]]
    assert history == ["early"] * remembered
    assert len(window(config, log, {"all": part})) == 1 + remembered


def test_phase_is_zero_in_an_empty_bin_and_plus_pi_in_a_negative_real_one():
    series = np.array([[3] * 32, [0, 1] * 16, [0] * 32], np.float32)
    expected = np.zeros((3, 17), np.float32)
    expected[1, 16] = np.pi
    assert_array_equal(spectrum(series)[1], expected)


@given(st.lists(st.integers(700_000_000_000, 4_000_000_000_000), min_size=1))
def test_calendar_follows_the_time_zone(times):
    times += [1710054000000 - 1, 1710054000000, 1730613600000 - 1, 1730613600000]  # Clock changes.
    slots = calendar_slot(local_time(tf.constant(times, tf.int64), ZONE))
    assert_array_equal(slots, [oracle.slot(time) for time in times])
