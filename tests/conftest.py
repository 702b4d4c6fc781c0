from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import fancycle  # noqa: F401  (switches off telemetry before any library loads)

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, suppress_health_check=HealthCheck
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.exists():
        pytest.skip("the real logs are not beside this checkout")
    return folder
