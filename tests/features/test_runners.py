import pyarrow.feather as feather
import pytest
from distributed import LocalCluster, default_client

from fancycle.features.build import build_features
from tests.features.support import LAST_DAY, ingested, random_rows


def shards(folder, **beam):
    config, log = ingested(random_rows(3), folder, beam={"shard_rows": 100} | beam)
    features = build_features(config, log, LAST_DAY)
    found = [shard for part in features.parts.values() for shard in part]
    return [
        (feather.read_table(config.workspace / s.path), (config.workspace / s.labels).read_bytes())
        for s in found
    ]


@pytest.fixture(scope="module")
def in_process(tmp_path_factory):
    found = shards(tmp_path_factory.mktemp("in-process"))
    assert len(found) > 2
    return found


def test_several_processes_give_the_same_features(in_process, tmp_path):
    options = ["--direct_running_mode=multi_processing", "--direct_num_workers=2"]
    assert shards(tmp_path, options=options) == in_process


def test_two_dask_workers_give_the_same_features(in_process, tmp_path):
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        options = [f"--dask_client_address={cluster.scheduler_address}", "--dask_partition_size=1"]
        assert shards(tmp_path, runner="DaskRunner", options=options) == in_process
        default_client().close()  # Beam leaves its client open.
