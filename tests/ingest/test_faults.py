"""Bad input gets a message and changes nothing; so do a kill and a second writer."""

import gzip
import json
import signal
import subprocess
import sys
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fancycle.core.errors import InputError
from fancycle.ingest.ingest import ingest
from fancycle.ingest.readers import MAX_LINE_BYTES
from fancycle.ingest.rows import MAX_REQUEST_ITEMS
from fancycle.ingest.values import MAX_TEXT
from tests.ingest.support import DAY, MARCH, configure, day_of_rows, row, select, write_csv

HEADER = "user_id,item_id,category_id,timestamp,clicked\n"
GOOD = "".join(f"u{n},i{n},c,{MARCH + DAY + n},1\n" for n in range(2000))


def parquet():
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(day_of_rows(1, 500)), sink)
    return sink.getvalue().to_pybytes()


ZIPPED = gzip.compress((HEADER + GOOD).encode())
FAULTS = {
    "cut gzip": ("new.csv.gz", ZIPPED[: len(ZIPPED) // 2], "cut short"),
    "gzip with no checksum": ("new.csv.gz", ZIPPED[:-4], "cut short"),
    "cut Parquet": ("new.parquet", parquet()[:-50], "cut short"),
    "damaged Parquet": ("new.parquet", b"PAR1" + b"\xff" * 900 + parquet()[904:], "damaged"),
    "empty": ("new.csv", b"", "is empty"),
    "empty Parquet": ("new.parquet", b"", "is empty"),
    "workbook": ("new.csv", b"PK\x03\x04\xff", "Save it as CSV"),
    "endless line": ("new.csv", b"x" * (MAX_LINE_BYTES + 1), "past the limit"),
    "no header": ("new.csv", GOOD, r"data\.headers"),
    "missing column": ("new.csv", HEADER.replace("clicked", "clickd") + GOOD, "Is it 'clickd'"),
    "no category": ("new.csv", HEADER.replace("category_id", "x") + GOOD, "--items"),
    "repeated column": ("new.csv", HEADER.replace("category_id", "user_id") + GOOD, "several"),
    "far future": ("new.csv", HEADER + "u,i,c,2999-01-01,1\n", "in the future"),
    "far future epoch": ("new.csv", HEADER + "u,i,c,253402300799000,1\n", "in the future"),
    "huge epoch": ("new.csv", HEADER + "u,i,c,1e300,1\n", "in the future"),
    "infinite time": ("new.csv", HEADER + "u,i,c,infinity,1\n", "timestamp"),
    "compact date": ("new.csv", HEADER + "u,i,c,20240301,1\n", "before 1990"),
    "long id": ("new.csv", HEADER + f"{'u' * (MAX_TEXT + 1)},i,c,{MARCH},1\n", "past the limit"),
    "unclosed quote": ("new.csv", HEADER + GOOD + 'u,"i,c,1,1\n' + GOOD, "quote"),
    "cut JSON array": ("new.json", json.dumps(day_of_rows(1))[:-30], "cut short"),
}


def stored(config):
    files = (file for file in config.workspace.rglob("*") if file.is_file())
    return {file: file.read_bytes() for file in files if "quarantine" not in file.parts}


@pytest.fixture
def config(tmp_path):
    write_csv(tmp_path / "logs/old.csv", day_of_rows(0))
    config = configure(tmp_path)
    ingest(config)
    return config


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_file_is_named_and_harms_nothing(tmp_path, config, fault):
    name, content, message = FAULTS[fault]
    before = stored(config)
    (tmp_path / "logs" / name).write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    with pytest.raises(InputError, match=message) as error:
        ingest(config)
    assert name in str(error.value)
    assert len(str(error.value)) < 900
    assert stored(config) == before


@pytest.mark.parametrize("location", ["nowhere.csv", "nowhere/*.csv", "ftp://127.0.0.1/a.csv"])
def test_a_wrong_path(tmp_path, location):
    config = configure(tmp_path)
    wrong = config.data.model_copy(update={"logs": (location,)})
    with pytest.raises(InputError, match=location.replace("*", ".")):
        ingest(config.model_copy(update={"data": wrong}))
    assert not config.workspace.exists()


def test_unusable_rows_are_counted_and_listed_with_reasons(tmp_path):
    bad = [",i,c,{t},1", "u,i,c,soon,1", "u,i,c,{t},2", "u,i,c", "u,i,c,{t},1,extra"]
    lines = "".join(line.format(t=MARCH) + "\n" for line in bad)
    (tmp_path / "log.csv").write_text(HEADER + lines + GOOD)
    (tmp_path / "log.jsonl").write_text(json.dumps(row()) + '\n{"user_id": \n\n[1]\n')
    with pytest.raises(InputError, match=r"7 of 2,008 rows.*data\.max_quarantined allows 0\.1%"):
        ingest(configure(tmp_path, "log.*", max_quarantined=0.001))
    config = configure(tmp_path, "log.*")
    log = ingest(config)
    assert (sum(day.rows for day in log.days), log.quarantined) == (2001, 7)
    assert ingest(config).quarantined == 7
    files = config.workspace.glob("log/quarantine/*")
    listed = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    reasons = sorted(entry["reason"].split(" is ")[0] for entry in listed)
    assert reasons == ["clicked", *["the line"] * 4, "timestamp", "user_id"]
    assert {e["line"] for e in listed if e["file"].endswith(".csv")} == {None, 5, 6}
    assert any(entry["cells"] and entry["cells"]["timestamp"] == "soon" for entry in listed)


def test_large_requests_and_busy_users_work_up_to_the_limit(tmp_path):
    request = [row("wide", f"i{n}") for n in range(MAX_REQUEST_ITEMS)]
    write_csv(tmp_path / "logs/a.csv", request + [row("busy", at=n) for n in range(100_000)])
    config = configure(tmp_path)
    assert ingest(config).days[0].rows == MAX_REQUEST_ITEMS + 100_000
    write_csv(tmp_path / "logs/b.csv", [row("wide", "one more")])
    with pytest.raises(InputError, match=r"'wide' has a request of 10,001 items.*limit of 10,000"):
        ingest(config)


def command(config, prelude=""):
    script = f"{prelude}\nfrom fancycle.cli import main\nmain()"
    flags = ["--workspace", config.workspace, "--logs", config.data.logs[0], "--json"]
    return subprocess.Popen(
        [sys.executable, "-c", script, "ingest", *flags],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


KILL = """
import os, pathlib
rename = pathlib.Path.replace
def replace(path, target):
    if {name!r} in str(target):
        os.kill(os.getpid(), 9)
    return rename(path, target)
pathlib.Path.replace = replace
"""


@pytest.mark.parametrize("name", ["log/parts", "log/days", "state.json"])
def test_a_kill_leaves_the_old_log_and_needs_no_cleaning(tmp_path, config, name):
    before = select(config)
    write_csv(tmp_path / "logs/new.csv", day_of_rows(0, 30) + day_of_rows(1))
    process = command(config, KILL.format(name=name))
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert select(configure(tmp_path, None)) == before
    assert select(config) == select(configure(tmp_path, workspace="fresh"))
    assert not list(config.workspace.rglob(".staging*"))


def test_two_at_once(tmp_path):
    for day in range(12):
        write_csv(tmp_path / f"logs/{day}.csv", day_of_rows(day))
    config = configure(tmp_path)
    outputs = [process.communicate()[0] for process in [command(config), command(config)]]
    days = [f"2024-03-{day:02}" for day in range(1, 13)]
    counts = {"rows": 240, "users": 5, "requests": 240, "clicks": 120, "quarantined": 0}
    assert [json.loads(output) for output in outputs] == [counts | {"days": days}] * 2
    assert len(list(config.workspace.glob("log/parts/*"))) == 12


def test_ctrl_c_inside_a_query(tmp_path, config):
    before = stored(config)
    (tmp_path / "logs/new.csv").write_text(HEADER + GOOD * 1500)
    process = command(config)
    while process.poll() is None and not list(config.workspace.glob("log/parts/.staging*")):
        time.sleep(0.005)
    process.send_signal(signal.SIGINT)
    _, errors = process.communicate()
    assert process.returncode == 130, errors
    assert "Traceback" not in errors
    assert stored(config) == before
