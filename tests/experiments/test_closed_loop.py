import json
from pathlib import Path

import pytest

from fancycle.core.errors import InputError
from fancycle.experiments.simulator import Simulation
from fancycle.ingest.ingest import ingest
from fancycle.jobs.closed_loop import closed_loop
from fancycle.serving.state import publish_state
from tests.experiments.support import Row, plain_metrics
from tests.registry.support import publish


def test_the_report_comes_from_the_rankers_own_log(exported, tmp_path):
    """One small model serves both arms; the demo's test trains two."""
    config, log, _, folder = exported
    config = config.model_copy(update={"workspace": tmp_path / "workspace"})
    settings = Simulation.read(Path(config.data.logs[0]).parent / "simulation.json")
    day = log.days[-1].day
    publish_state(config, ingest(config), day)
    with pytest.raises(InputError, match="no live din"):
        closed_loop(config, settings, tmp_path / "out")
    for name in ("din", "fancycle"):
        registry = config.registry.model_copy(update={"name": name})
        publish(config.model_copy(update={"registry": registry}), folder, day)

    report = closed_loop(config, settings, tmp_path / "out", days=2, users=40)

    files = (tmp_path / "out" / "recorded").glob("*.jsonl")
    lines = [json.loads(line) for file in files for line in file.read_text().split("\n") if line]
    rows = {}
    for line in sorted(lines, key=lambda line: line["clicked"]):
        rows[line["request_id"], line["item_id"]] = Row(*(line[name] for name in Row._fields))
    for arm, values in plain_metrics(rows.values()).items():
        assert report.arms[arm].model_dump(include=set(values)) == pytest.approx(values)
    assert list(report.arms) == ["din", "fancycle"]
    assert (report.design.days, report.design.earlier_days) == (2, settings.days)
    assert "simulated users" in (tmp_path / "out" / "report.html").read_text()
    assert not (config.workspace / "recorded").exists()
    # Picking the best quarter of the candidates beats the log's unranked slates.
    assert log.days[-1].clicks / log.days[-1].rows < report.arms["din"].PCTR
