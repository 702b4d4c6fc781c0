import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fancycle.components.report import model_report
from fancycle.core.workspace import Workspace
from fancycle.models.gate import judge

HOSTILE = '<script>document.title="x"</script> $5 {{7*7}} ' + "long" * 40


@pytest.fixture(scope="module")
def scores(exported, tmp_path_factory):
    from fancycle.serving.scoring import score_part

    config, log, trained, folder = exported
    path = tmp_path_factory.mktemp("report") / "scores.parquet"
    requests = score_part(folder, config, log, trained.features.split.test, path)
    return pq.read_table(path).to_pandas(), requests


def write(exported, rows, requests, folder):
    verdict = judge(
        exported[0].gate, *(rows[c].to_numpy() for c in ("clicked", "user_id", "score"))
    )
    table = pa.table({name: rows[name].to_numpy() for name in rows})
    pq.write_table(table, folder / "scores.parquet")
    model_report(*exported, folder / "scores.parquet", verdict, folder / "model.html", requests)
    return folder / "model.html", verdict


def test_the_page_has_every_section_and_names_no_user(exported, scores, tmp_path, visit):
    rows, requests = scores
    rows = rows.replace({"category_id": {"category-1": HOSTILE}})
    path, verdict = write(exported, rows, requests, tmp_path)
    page = visit(path)
    text = page.inner_text("body")
    assert "simulated users" in page.title()
    assert "passed the gate" in text and f"{verdict.quality.auc:.4f}" in text
    assert len(page.query_selector_all("h2")) == 6 and len(page.query_selector_all("img")) == 14
    assert page.locator("#skips tr").count() == 1 + rows.category_id.nunique()
    assert HOSTILE in text and not page.query_selector("script")
    assert "user-" not in path.read_text() and "item-" not in path.read_text()


def test_a_diverged_model_still_gets_its_page(exported, scores, tmp_path, visit):
    rows, requests = scores
    path, verdict = write(exported, rows.assign(score=np.float32("nan")), requests, tmp_path)
    text = visit(path).inner_text("body")
    assert "refused" in text and verdict.refusals[0] in text
    assert "nothing to plot" in text and "nan" not in text.split()


def test_figure_2_shows_the_trained_modules_outputs(exported, tmp_path):
    from fancycle.models.report.fatigue import representations
    from fancycle.models.state import load_state, save_state

    config, _, trained, _ = exported
    workspace = Workspace.open(config.workspace)
    found = representations(workspace, trained)
    assert found["F"].shape == found["F_uc"].shape == (1000, 32)
    # F reads the series alone, and many impressions share the empty one. F_uc tells them apart.
    distinct = {name: len(np.unique(values.round(4), axis=0)) for name, values in found.items()}
    assert 100 < distinct["F"] < distinct["F_uc"]

    state = load_state(workspace / trained.weights)
    zeroed = state.dense._replace(average=0 * state.dense.average)
    save_state(state._replace(dense=zeroed), tmp_path / "state.npz")
    blank = representations(workspace, trained.model_copy(update={"path": str(tmp_path)}))
    assert not blank["F"].any() and not blank["F_uc"].any()
