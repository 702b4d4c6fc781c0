import shutil

import pytest

from fancycle.core.errors import FancycleError, InputError, RefusedError
from fancycle.core.workspace import Workspace
from fancycle.serving.push import push
from fancycle.serving.registry import Registry, live
from fancycle.serving.registry_labels import promote, rollback
from fancycle.serving.registry_lineage import Lineage
from fancycle.serving.registry_retention import retire_versions
from tests.registry.support import (
    candidate,
    changed,
    march,
    publish,
    read_models_config,
    served,
)


def push_days(config, *days):
    return [push(config, candidate(config, march(day))).placement for day in days]


def test_a_push_lays_out_what_tf_serving_reads(tmp_path, config):
    config = config.model_copy(update={"workspace": tmp_path / 'my "work" spåce'})
    assert live(Workspace(config.workspace)) is None
    assert push_days(config, 1, 2, 3) == ["live"] * 3
    assert served(config) == (3, 3, [2, 3])
    listed, version = read_models_config(config)["fancycle"], live(Workspace(config.workspace))
    assert listed.model_platform == "tensorflow"
    assert str(version.path) == f"{listed.base_path}/3"
    assert Lineage.of(version.path).date == version.date == march(3)


@pytest.mark.parametrize("same", [{"inputs": "same"}, {"trained": "models/same"}])
def test_a_rerun_pushes_nothing_new(config, same):
    publish(config, None, march(1), **same)
    assert push(config, candidate(config, march(1), **same)).placement == "unchanged"
    assert served(config) == (1, 1, [1])


def test_a_rerun_replaces_a_version_whose_files_are_damaged(config):
    (publish(config, None, march(1), inputs="same").path / "saved_model.pb").write_text("torn")
    assert publish(config, None, march(1), inputs="same").version == served(config)[0] == 2


def test_an_older_model_never_goes_live(config):
    assert push_days(config, 5, 3, 4) == ["live", "older", "older"]
    assert served(config) == (1, 1, [1])  # A higher number would take unlabelled requests.
    assert promote(config).version == 1


def test_a_rollback_holds_until_promote(config):
    push_days(config, 1, 2)
    assert rollback(config, reason="CTR fell").version == 1
    assert push_days(config, 3) == ["held"]
    assert served(config) == (1, 1, [1])
    assert promote(config).version == 3
    assert push_days(config, 4) == ["live"]
    assert [rollback(config).version for _ in range(2)] == [3, 1]  # Never the rolled-back 2.
    with pytest.raises(InputError, match="nothing to roll back to"):
        rollback(config)
    trail = Registry.read(Workspace(config.workspace)).trail
    moves = [(e.action, e.version) for e in trail if e.action != "register"]
    assert moves[:5] == [("push", 1), ("push", 2), ("rollback", 1), ("promote", 3), ("push", 4)]
    assert "CTR fell" in [event.reason for event in trail]


def test_promoting_the_live_version_only_lifts_the_hold(config):
    push_days(config, 1, 2)
    rollback(config)
    promote(config, number=1)
    assert served(config) == (1, 1, [1])
    assert push_days(config, 3) == ["live"]


def test_a_canary_waits_for_promote_and_a_rollback_withdraws_it(config):
    config = changed(config, registry={"label": "canary"})
    assert push_days(config, 1, 2) == ["live", "canary"]
    assert served(config) == (1, 2, [1, 2])
    rollback(config)
    assert served(config) == (1, 1, [1])
    push_days(config, 3)
    promote(config)
    assert served(config) == (3, 3, [1, 3])


def test_a_push_swaps_only_the_champion_that_it_was_judged_against(config):
    push_days(config, 1)
    slow = candidate(config, march(3))
    push_days(config, 2)
    with pytest.raises(RefusedError, match="Version 2 went live"):
        push(config, slow)
    assert served(config) == (2, 2, [1, 2])


def test_files_that_changed_since_they_were_verified_get_no_label(config):
    first = publish(config, None, march(1))
    push_days(config, 2)
    altered = candidate(config, march(3))
    (config.workspace / altered.export / "saved_model.pb").write_text("other")
    with pytest.raises(FancycleError, match="changed after the gate"):
        push(config, altered)
    (first.path / "saved_model.pb").unlink()
    with pytest.raises(InputError, match="have changed"):
        rollback(config)
    assert served(config) == (2, 2, [1, 2])


def test_named_models_live_side_by_side(config):
    din, workspace = changed(config, training={"model": "din"}), Workspace(config.workspace)
    push_days(config, 1, 2)
    push_days(din, 1)
    assert live(workspace).model == "din"
    with pytest.raises(InputError, match="din, fancycle"):
        rollback(config)
    rollback(config, "fancycle")
    assert push_days(din, 2) == ["live"]
    assert (served(config)[0], served(config, "din")[0]) == (1, 2)


def test_a_name_cannot_leave_the_serving_folder(config):
    with pytest.raises(InputError, match="cannot name a served model"):
        publish(changed(config, registry={"name": "../log"}), None, march(1))


def test_retention_spares_live_and_rollback_versions_and_reuses_no_number(config):
    config = changed(config, registry={"keep": 1})
    push_days(config, 1, 2, 3, 4)
    rollback(config)
    push_days(config, 5, 6, 1)
    retire_versions(config, "test")
    kept = sorted(path.name for path in (config.workspace / "serving/fancycle").iterdir())
    assert kept == ["2", "3", "6", "7"]  # Rollback target, live, newest data, newest number.
    assert rollback(config).version == 2
    assert publish(config, None, march(7)).version == 8


def test_only_a_run_moves_the_path_that_servers_read(tmp_path, config):
    push_days(config, 1, 2)
    moved = config.model_copy(update={"workspace": shutil.move(config.workspace, tmp_path / "b")})
    assert rollback(moved).path == tmp_path / "b/serving/fancycle/1"
    assert read_models_config(moved)["fancycle"].base_path.startswith(str(config.workspace))
    push_days(moved, 3)
    assert read_models_config(moved)["fancycle"].base_path == f"{tmp_path}/b/serving/fancycle"
    push_days(changed(moved, registry={"mounted_at": "/mnt"}), 4)
    assert read_models_config(moved)["fancycle"].base_path == "/mnt/serving/fancycle"
