import shutil

import pytest

from tests.pipelines.support import CONFIG, Project
from tests.support import tiny_config


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    """(project, the command's result) after `run` on 03-10. The log's 03-11 arrives later."""
    project = Project(tmp_path_factory.mktemp("first run"))
    tiny_config(project.folder)
    (project.folder / "fancycle.toml").write_text(CONFIG)
    last_day = project.folder / "simulated/logs/2024-03-11.parquet"
    late = last_day.rename(project.folder / "late")
    result = project.call("run", "--json")
    late.rename(last_day)
    assert result.returncode == 0, result.stderr
    return project, result


@pytest.fixture
def project(first_run, tmp_path):
    """A copy of that project in another place, with version 1 live."""
    return Project(shutil.copytree(first_run[0].folder, tmp_path / "project"))
