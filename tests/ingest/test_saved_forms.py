"""However a log or a table was saved, the result is that of the clean file, or a message."""

import bz2
import gzip
import json
from datetime import UTC, datetime, timedelta, timezone

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fancycle.core.errors import InputError
from fancycle.ingest.ingest import ingest
from tests.ingest.support import MARCH, configure, row, select, write_csv

LONG = "123456789012345678901234567890"
LOG = [
    ["user_id", "item_id", "timestamp", "clicked", "page"],
    ["007", "01", str(MARCH + 250), "1", "café"],
    ["7", "1", str(MARCH + 90_000_500), "0", "home"],
    [LONG, LONG, str(MARCH + 1_200_000_000), "1", "home"],
]
ITEMS = [
    ["item_id", "category_id", "price"],
    ["01", "thé", "12.5"],
    ["1", "007", "1234.75"],
    [LONG, "hats", ""],
]
COLUMNS = "user_id, item_id, category_id, timestamp, clicked, COLUMNS('attribute')"
EXPECTED = [
    ("007", "01", "thé", MARCH + 250, True, 12.5, "café"),
    (LONG, LONG, "hats", MARCH + 1_200_000_000, True, None, "home"),
    ("7", "1", "007", MARCH + 90_000_500, False, 1234.75, "home"),
]
FEATURES = {"item": ["price"], "context": ["page"], "numeric": ["price"]}


def text(table, separator=",", end="\n"):
    return "".join(separator.join(cells) + end for cells in table)


def records(table):
    return [dict(zip(table[0], cells, strict=True)) for cells in table[1:]]


def parquet(columns):
    sink = pa.BufferOutputStream()
    pq.write_table(columns, sink)
    return sink.getvalue().to_pybytes()


def read(folder, log=None, items=None, **data):
    for name, content in (("log", log or text(LOG)), ("items", items or text(ITEMS))):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    config = configure(folder, "log", FEATURES, items="items", max_quarantined=0, **data)
    return select(config, COLUMNS)


def changed(table, name, change):
    at = table[0].index(name)
    return [table[0], *([*r[:at], change(r[at]), *r[at + 1 :]] for r in table[1:])]


def decimal_commas(table):
    return [[cell.replace(".", ",") for cell in cells] for cells in table]


FORMS = {
    "clean": text,
    "semicolons": lambda t: text(t, ";"),
    "tabs": lambda t: text(t, "\t"),
    "pipes": lambda t: text(t, "|"),
    "spaces after commas": lambda t: text(t, ", "),
    "byte-order mark": lambda t: "\ufeff" + text(t),
    "CRLF": lambda t: text(t, end="\r\n"),
    "mixed line ends": lambda t: text(t[:2], end="\r\n") + text(t[2:]),
    "no last line end": lambda t: text(t).removesuffix("\n"),
    "header case": lambda t: text([[f" {n.replace('_', ' ').title()} " for n in t[0]], *t[1:]]),
    "title": lambda t: "Export of March, by item\n\n" + text(t),
    "padded title": lambda t: text([["Report"] + [""] * (len(t[0]) - 1), *t], ";"),
    "empty rows": lambda t: text([[], *t[:2], [], [""] * len(t[0]), ["  "], *t[2:], []]),
    "all quoted": lambda t: text([[f'"{cell}"' for cell in cells] for cells in t]),
    "decimal commas": lambda t: text(decimal_commas(t), ";"),
    "quoted decimal commas": lambda t: text([[f'"{c}"' for c in r] for r in decimal_commas(t)]),
    "thousands": lambda t: text(t, "\t").replace("1234.75", "1,234.75"),
    "German thousands": lambda t: text(decimal_commas(t), ";").replace("1234,75", "1.234,75"),
    "index column": lambda t: text([[str(n or ""), *cells] for n, cells in enumerate(t)]),
    "unsorted": lambda t: text([t[0], *t[:0:-1]]),
    "column order": lambda t: text([cells[::-1] for cells in t]),
    "gzip": lambda t: gzip.compress(text(t).encode()),
    "joined gzip": lambda t: b"".join(gzip.compress(text([cells]).encode()) for cells in t),
    "bzip2": lambda t: bz2.compress(text(t).encode()),
    "zstd": lambda t: pa.compress(text(t).encode(), "zstd", asbytes=True),
    "JSON Lines": lambda t: "\n".join(map(json.dumps, records(t))),
    "JSON numbers": lambda t: "\n".join(map(json.dumps, records(t))).replace(f'"{LONG}"', LONG),
    "JSON array": lambda t: json.dumps(records(t), indent=2),
    "Parquet": lambda t: parquet(pa.Table.from_pylist(records(t))),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_log_and_its_table_in_any_form(tmp_path, form):
    assert read(tmp_path, FORMS[form](LOG), FORMS[form](ITEMS)) == EXPECTED


@pytest.mark.parametrize(
    "no, yes", [("false", "TRUE"), ("No", "yes"), ("0.0", "1.0"), ("0,0", "1,0"), ("n", "y")]
)
def test_clicks(tmp_path, no, yes):
    assert (
        read(tmp_path, text(changed(LOG, "clicked", lambda c: (no, yes)[int(c)]), ";")) == EXPECTED
    )


def moment(ms, hours=0):
    zone = timezone(timedelta(hours=hours))
    return (datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=int(ms))).astimezone(zone)


TIMES = {
    "seconds": lambda ms: f"{ms[:-3]}.{ms[-3:]}",
    "seconds with a comma": lambda ms: f"{ms[:-3]},{ms[-3:]}",
    "float milliseconds": lambda ms: f"{ms}.0",
    "exponent": lambda ms: f"{int(ms):.12e}",
    "microseconds": lambda ms: f"{ms}000",
    "float microseconds": lambda ms: f"{ms}000.0",
    "nanoseconds": lambda ms: f"{ms}000000",
    "ISO in UTC": lambda ms: moment(ms).isoformat().replace("+00:00", "Z"),
    "ISO with an offset": lambda ms: moment(ms, -3.5).isoformat(),
    "ISO in the log's zone": lambda ms: moment(ms, 9).isoformat(" ").removesuffix("+09:00"),
}


@pytest.mark.parametrize("form", TIMES)
def test_times(tmp_path, form):
    log = text(changed(LOG, "timestamp", TIMES[form]), ";")
    assert read(tmp_path, log, timezone="Asia/Tokyo") == EXPECTED


@pytest.mark.parametrize(
    "convert, kind",
    [
        (int, pa.int64()),
        (lambda ms: int(ms) / 1000, pa.float64()),
        (moment, pa.timestamp("ms", "UTC")),
        (lambda ms: moment(ms, 9).replace(tzinfo=None), pa.timestamp("ns")),
    ],
)
def test_typed_parquet_times(tmp_path, convert, kind):
    table = pa.Table.from_pylist(records(LOG))
    times = pa.array([convert(cells[2]) for cells in LOG[1:]], kind)
    table = table.set_column(2, "timestamp", times).set_column(3, "clicked", [[1.0, 0.0, 1.0]])
    assert read(tmp_path, parquet(table), timezone="Asia/Tokyo") == EXPECTED


@pytest.mark.parametrize("pattern", ["%d/%m/%Y %H:%M:%S.%f", "%d.%m.%y %H:%M:%S.%f"])
def test_day_first_dates_need_the_format(tmp_path, pattern):
    log = text(changed(LOG, "timestamp", lambda ms: moment(ms, 9).strftime(pattern)))
    with pytest.raises(InputError, match=r"data\.time_format.*01.03"):
        read(tmp_path, log)
    assert read(tmp_path, log, time_format=pattern, timezone="Asia/Tokyo") == EXPECTED


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_a_setting(tmp_path, encoding):
    log, items = text(LOG).encode(encoding), text(ITEMS).encode(encoding)
    with pytest.raises(InputError, match=r"data\.encoding"):
        read(tmp_path, log, items)
    assert read(tmp_path, log, items, encoding=encoding) == EXPECTED


@pytest.mark.parametrize("price, mark, meant", [("1,234", ",", 1.234), ("1.234", ",", 1234)])
def test_a_doubtful_number_needs_the_decimal_mark(tmp_path, price, mark, meant):
    items = text(changed(ITEMS, "price", lambda _: price), ";")
    with pytest.raises(InputError, match=rf"price has {price}.*data\.decimal"):
        read(tmp_path, items=items)
    assert read(tmp_path, items=items, decimal=mark)[0][5] == meant


@pytest.mark.parametrize("column", ["user_id", "timestamp"])
def test_numbers_that_a_spreadsheet_rounded_are_refused(tmp_path, column):
    with pytest.raises(InputError, match=f"{column} was"):
        read(tmp_path, text(changed(LOG, column, lambda _: "1.70925E+12")))


def test_ids_that_pandas_made_floats(tmp_path):
    rows = [row(7.0, 1.0), row(2.0**60, 2.0), row(None, 3.0), row(float("nan"), 4.0)]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "log.parquet")
    config = configure(tmp_path, "log.parquet", max_quarantined=0.8)
    assert select(config, "user_id, item_id") == [("7", "1")]


def test_hive_folders_with_markers_and_other_column_orders(tmp_path):
    logs = tmp_path / "logs [new]"
    write_csv(logs / "date=2024-03-01/arm=a%20b/part-0.csv", [row("u1")])
    write_csv(logs / "date=2024-03-01/arm=007/it's [1].csv", [dict(reversed(row("u2").items()))])
    for junk in ("_SUCCESS", ".part-0.csv.crc", "README.md", "_temporary/0.csv", "late.csv.tmp"):
        write_csv(logs / junk, [{"junk": 1}])
    assert select(configure(tmp_path, logs.name), "user_id, arm") == [("u1", "a b"), ("u2", "007")]


def test_a_hive_item_table_beside_the_logs(tmp_path):
    log = {key: value for key, value in row().items() if key != "category_id"}
    write_csv(tmp_path / "all/log.csv", [log])
    write_csv(tmp_path / "all/items/category_id=hats/0.csv", [{"item_id": "i"}])
    config = configure(tmp_path, "all", items="all/items", workspace="all/workspace")
    assert select(config, "category_id") == [("hats",)]
    assert ingest(config).rows_read == 0


def test_a_glob(tmp_path):
    for name in ("a/1.csv", "b/2.csv", "b/3.txt", "b/_4.csv"):
        write_csv(tmp_path / name, [row(name)])
    assert select(configure(tmp_path, "*/*.csv"), "user_id") == [("a/1.csv",), ("b/2.csv",)]


def test_text_stays_text(tmp_path):
    names = ["o'; DROP TABLE x; --", 'say "hi", twice', "two\nlines", "=1+1", "NULL"]
    write_csv(tmp_path / "logs/a.csv", [row(name, **{'it\'s "v1"': name}) for name in names])
    config = configure(tmp_path, features={"context": ['it\'s "v1"']})
    assert select(config, "user_id, COLUMNS('attribute')") == sorted((n, n) for n in names)


def test_columns_and_folders_may_have_any_name(tmp_path):
    others = dict.fromkeys(["file", "x", "reason", "cells", "json", "item_id"], "other")
    rows = [{"user_id": "u", "timestamp": MARCH, "shown": ["a", "b"], "clicked": ["b"]} | others]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "log[1].parquet")
    config = configure(
        tmp_path,
        "log[1].parquet",
        {"context": ["file"]},
        workspace="it's [a]/arm=b",
        columns={"shown": "shown", "category_id": ""},
    )
    assert select(config, "item_id, clicked, arm, context_attribute_file") == [
        ("a", False, None, "other"),
        ("b", True, None, "other"),
    ]


def test_a_time_format_that_is_none(tmp_path):
    with pytest.raises(InputError, match=r"data\.time_format"):
        read(tmp_path, time_format="%Q")
