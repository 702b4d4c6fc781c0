from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import fancycle  # noqa: F401  (switches off telemetry before any library loads)

_NO_REAL_DATA = "the real logs are not beside this checkout"

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, suppress_health_check=HealthCheck
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.exists():
        pytest.skip(_NO_REAL_DATA)
    return folder


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """(config, log, trained, SavedModel folder) of a small FAN. Its log's last day is unseen."""
    from fancycle.core.workspace import Workspace
    from fancycle.features.build import build_features
    from fancycle.ingest.ingest import ingest
    from fancycle.models.training import train
    from fancycle.serving.export import export
    from tests.support import tiny_config

    config = tiny_config(tmp_path_factory.mktemp("exported"))
    log, workspace = ingest(config), Workspace.open(config.workspace)
    trained = train(workspace, build_features(config, log, log.days[-1].day), config.training)
    return config, log, trained, export(workspace, trained)


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips", action="store_true", help="Fail a test that lacks a server or a browser."
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    lacks_a_tool = report.skipped and _NO_REAL_DATA not in str(report.longrepr)
    if lacks_a_tool and item.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report
