import shutil

import pytest
from pydantic import SecretStr

from fancycle.core.config import Config
from tests.registry.support import publish
from tests.serving.support import RedisServer, copy_of, publish_eve


@pytest.fixture(scope="session")
def pushed(exported, tmp_path_factory):
    """A workspace with the small FAN live, and the log that it was trained on."""
    source, log, _, folder = exported
    config = Config(workspace=tmp_path_factory.mktemp("pushed"), training={"model": "fan"})
    shutil.copytree(source.workspace / "log", config.workspace / "log")
    publish(config, folder, log.days[-1].day)
    return config.workspace


@pytest.fixture
def config(pushed, tmp_path):
    return publish_eve(copy_of(pushed, tmp_path / "workspace"))


@pytest.fixture
def redis_server(tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    server = RedisServer(tmp_path / "redis")
    server.start()
    yield server
    server.kill()


@pytest.fixture(params=["embedded", "redis"])
def store(request):
    """The `[serving]` keys that choose each history store."""
    if request.param == "embedded":
        return {}
    return {"redis": SecretStr(request.getfixturevalue("redis_server").url)}
