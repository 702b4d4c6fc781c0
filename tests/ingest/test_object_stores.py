"""s3:// and gs://, through the real clients, against servers on loopback."""

import gzip
import socket

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from fancycle.core.config import Config
from fancycle.core.errors import InputError
from fancycle.ingest.ingest import ingest
from fancycle.ingest.sources import file_system
from tests.ingest.support import day_of_rows, select, write_csv


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture
def s3(port, monkeypatch):
    from moto.server import ThreadedMotoServer

    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "test-key",
        "AWS_SECRET_ACCESS_KEY": "test-secret",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(name, value)
    server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    store = fs.S3FileSystem(
        access_key="test-key",
        secret_key="test-secret",
        region="us-east-1",
        endpoint_override=f"http://127.0.0.1:{port}",
        allow_bucket_creation=True,
    )
    store.create_dir("bucket")
    yield store
    server.stop()


@pytest.fixture
def gs(port, monkeypatch):
    from gcp_storage_emulator.server import create_server

    monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
    server = create_server("127.0.0.1", port, in_memory=True, default_bucket="bucket")
    server.start()
    yield fs.GcsFileSystem(anonymous=True, scheme="http", endpoint_override=f"127.0.0.1:{port}")
    server.stop()


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_logs_and_tables_in_a_bucket(tmp_path, request, port, scheme):
    store = request.getfixturevalue(scheme)
    # Before any request is sent, make sure that it can only go to our server.
    (settings,) = file_system(f"{scheme}://bucket")[1].__reduce__()[1]
    assert settings["endpoint_override"].endswith(f"127.0.0.1:{port}")

    def put(key, content):
        with store.open_output_stream(f"bucket/{key}", compression=None) as file:
            file.write(content)

    def configure(logs):
        data = {"logs": f"{scheme}://{logs}", "items": f"{scheme}://bucket/items.csv"}
        return Config(workspace=tmp_path / "workspace", data=data, features={"item": ["brand"]})

    first = write_csv(tmp_path / "0.csv", day_of_rows(0)).read_bytes()
    put("logs/arm=a/0.csv.gz", gzip.compress(first))
    put("logs/_SUCCESS", b"done")
    put("items.csv", b"item_id,brand\ni0,acme\n")
    config = configure("bucket/logs/")
    assert select(config, "DISTINCT arm, item_attribute_brand") == [("a", ""), ("a", "acme")]

    pq.write_table(pa.Table.from_pylist(day_of_rows(1, 7)), tmp_path / "1.parquet")
    put("logs/arm=b/1.parquet", (tmp_path / "1.parquet").read_bytes())
    log = ingest(configure("bucket/logs/arm=*/*"))
    assert (log.rows_read, [day.rows for day in log.days]) == (7, [20, 7])
    with pytest.raises(InputError, match=f"{scheme}://bucket/nothing"):
        ingest(configure("bucket/nothing"))
