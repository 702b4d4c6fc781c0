import shutil

import pytest

from tests.pipelines.support import CONFIG, Project
from tests.support import tiny_config


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    """(project, the command's result) after `run` on 03-10. The log ends on 03-11."""
    project = Project(tmp_path_factory.mktemp("first run"))
    tiny_config(project.folder)
    (project.folder / "fancycle.toml").write_text(CONFIG)
    result = project.call("run", "--date", "2024-03-10", "--json")
    assert result.returncode == 0, result.stderr
    return project, result


@pytest.fixture
def project(first_run, tmp_path):
    """A copy of that project in another place, with version 1 live."""
    return Project(shutil.copytree(first_run[0].folder, tmp_path / "project"))
