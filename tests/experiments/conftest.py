from datetime import date

import pyarrow.parquet as pq
import pytest

from fancycle.core.config import Config
from fancycle.experiments.report import write_report
from fancycle.experiments.simulator import Simulation, simulate
from fancycle.ingest.ingest import ingest
from tests.experiments.support import Row


@pytest.fixture(scope="session")
def experiment(tmp_path_factory):
    """(config, log, rows, report, folder): three plain days, then four with two arms."""
    folder = tmp_path_factory.mktemp("experiment")
    settings = Simulation(
        users=600, days=7, requests_per_day=1, slate=8, experiment_after=3, start=date(2024, 3, 4)
    )
    logs = simulate(settings, folder / "simulated") / "logs"
    config = Config.model_validate(
        {
            "workspace": folder / "workspace",
            "data": {"logs": [str(logs)]},
            "ab": {"horizon_days": 4},
        }
    )
    rows = [Row(**row) for row in pq.read_table(logs, columns=list(Row._fields)).to_pylist()]
    log = ingest(config)
    return config, log, rows, write_report(config, log, folder / "report"), folder / "report"
