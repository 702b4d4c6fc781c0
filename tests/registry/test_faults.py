import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fancycle.serving.push import push
from fancycle.serving.registry_retention import retire_versions
from tests.registry.support import assert_sound, candidate, march, publish, served

FAULTY_PUSH = [sys.executable, "-P", str(Path(__file__).with_name("faulty_push.py"))]
# A file system of one megabyte that only this command sees, mounted on its $0.
ON_A_SMALL_DISK = ["unshare", "-rm", "sh", "-ec", 'mount -t tmpfs -o size=1m none "$0"; "$@"']


@pytest.mark.parametrize("fault", ["kill", "full", "real disk"])
def test_a_push_struck_at_any_write_leaves_the_live_model_and_can_be_repeated(
    tmp_path, config, fault
):
    publish(config, None, march(1))
    challenger = candidate(config, march(2))
    challenger.write(config.workspace / "candidate.json")
    command = [*FAULTY_PUSH, config.workspace, fault]
    if fault == "real disk":
        (disk := tmp_path / "disk").mkdir()
        if subprocess.run([*ON_A_SMALL_DISK, disk, "true"], capture_output=True).returncode:
            pytest.skip("this user may not mount a private tmpfs")
        command = [*ON_A_SMALL_DISK, disk, *command[:-1], disk]
    errors = subprocess.run(command, check=True, capture_output=True, text=True).stdout

    copies = list(tmp_path.glob("struck-*"))
    assert len(copies) >= 4
    if fault != "kill":
        assert errors.count("2 The disk filled up in the push step") == len(copies) - 1
    found = set()
    for copy in copies:
        struck = config.model_copy(update={"workspace": copy})
        found.add(assert_sound(struck))
        version = push(struck, challenger).version.version
        retire_versions(struck, "test")
        assert served(struck) == (version, version, [1, version])
        assert assert_sound(struck) == version
        assert {path.name for path in (copy / "serving/fancycle").iterdir()} == {"1", str(version)}
    assert found == {1, 2}


def test_pushes_at_once_make_one_version(config):
    twins = [candidate(config, march(1), inputs="same") for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        placements = sorted(pool.map(lambda twin: push(config, twin).placement, twins))
    assert placements == ["live"] + ["unchanged"] * 5
    assert assert_sound(config) == 1
