import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.stats import binomtest

from fancycle.core.clock import DAY, HOUR
from fancycle.core.config.features import FeaturesConfig
from fancycle.features.schema import raw_inputs
from fancycle.models.report import slices
from fancycle.models.report.clock import sweeps
from fancycle.models.report.sample import read_sample
from tests.reports.oracles import pairwise_auc


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    random, size = np.random.default_rng(0), 4000
    score = random.beta(2, 5, size).astype(np.float32)
    table = pa.table(
        {
            "category_id": [f"c{n}" for n in random.geometric(0.2, size)],
            "clicked": random.random(size) < score,
            "score": score,
            "fatigue": random.random(size, np.float32),
            "seen": random.integers(0, 9, size) ** 2,
            "skips": random.geometric(0.15, size) - 1,
        }
    )
    path = tmp_path_factory.mktemp("scored") / "scores.parquet"
    pq.write_table(table, path, row_group_size=700)
    return table.to_pandas(), path


def within(values, name):
    low, _, high = name.replace("+", "-inf").partition("-")
    return values.between(float(low), float(high or low))


def test_slices_hold_the_rows_that_their_names_say(scored):
    rows, path = scored
    users, activity, category, skips, fatigue = tables = slices.slices(read_sample(path)).values()
    assert {sum(row.impressions for row in table) for table in tables} == {len(rows)}
    expected = [(users[0], rows.seen == 0), (fatigue[3], rows.fatigue.rank() > 3000)]
    expected += [(row, within(rows.seen, row.name)) for row in activity]
    expected += [(row, within(rows.skips, row.name)) for row in skips]
    expected += [(row, rows.category_id == row.name) for row in category[:-1]]
    for row, chosen in expected:
        part = rows[chosen]
        plain = (
            len(part),
            part.clicked.mean(),
            part.score.mean(),
            pairwise_auc(part.clicked, part.score),
        )
        assert row[1:5] == pytest.approx(plain), row.name
    assert [row.name for row in category[:2]] == ["c1", "c2"]


def test_rates_by_skips_and_their_intervals(scored):
    rows, path = scored
    sample = read_sample(path)
    rates = slices.by_skips(sample)[1][sample.categories.index("c3")]
    for place, name in enumerate(slices.ranges(slices.SKIP_BINS)):
        part = rows[(rows.category_id == "c3") & within(rows.skips, name)]
        plain = len(part), part.clicked.mean(), part.score.mean()
        assert [values[place] for values in rates] == pytest.approx(plain)
        wilson = binomtest(part.clicked.sum(), len(part)).proportion_ci(method="wilson")
        assert rates.bounds[:, place] == pytest.approx(tuple(wilson))


def test_the_roc_curve_encloses_the_auc_and_true_scores_are_calibrated(scored):
    rows, path = scored
    sample = read_sample(path)
    skips, clicks = slices.roc_curve(sample)
    assert np.trapezoid(clicks, skips) == pytest.approx(
        pairwise_auc(rows.clicked, rows.score), abs=1e-3
    )
    curve = slices.calibration_curve(sample)
    assert np.ptp(curve.impressions) <= 1 and (np.diff(curve.predicted) > 0).all()
    assert curve.observed == pytest.approx(curve.predicted, abs=0.08)


def test_a_large_day_is_sampled_from_end_to_end(scored):
    rows, path = scored
    sample = read_sample(path, most=1000)
    places = np.flatnonzero(rows.score.isin(sample.score) & rows.fatigue.isin(sample.fatigue))
    assert sample.total == 4000 and len(sample) == pytest.approx(1000, abs=100)
    assert places.mean() == pytest.approx(2000, abs=150)
    assert [sample.categories[code] for code in sample.category] == list(rows.category_id[places])


def test_the_clock_advances_for_the_most_and_least_clicked_category():
    settings, now = FeaturesConfig(lookback_days=2), 100 * DAY
    requests = {
        name: np.zeros((2,) if raw.group == "request" else (2, 3), raw.dtype.replace("string", "O"))
        for name, raw in raw_inputs(settings).items()
    } | {
        "timestamp": np.array([now, now]),
        "item_id": np.array([["x", "y", ""], ["y", "z", "x"]], object),
        "category_id": np.array([["a", "b", ""], ["b", "c", "a"]], object),
        "click_item_id": np.array([["p", "", ""], ["p", "q", "r"]], object),
        "click_category_id": np.array([["a", "", ""], ["c", "c", "c"]], object),
        "click_time": now - HOUR * np.array([[1, 0, 0], [30, 20, 10]]),
    }

    def clicks_in_sight(inputs):
        assert (inputs["timestamp"] == now + HOUR * np.arange(169)).all()
        return (inputs["click_item_id"] != "").sum(1, keepdims=True)

    many, few = sweeps(requests, settings, clicks_in_sight)
    assert (many[:2], few[:2]) == (("c", 3), ("a", 1))
    assert list(many.scores) == [sum(age + h <= 48 for age in (30, 20, 10)) for h in range(169)]
    assert (requests["click_item_id"][1] != "").all()
