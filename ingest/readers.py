"""A CSV, JSON Lines or Parquet file as a SQL relation. Text is left as text, for `values`."""

import csv
import difflib
import io
import itertools
import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa

from fancycle.core.config.data import DataConfig
from fancycle.core.errors import InputError
from fancycle.core.sql import Connection, identifier, literal
from fancycle.ingest.sources import PARQUET, Source

MAX_LINE_BYTES = 2_000_000
_DELIMITERS = (",", ";", "\t", "|", "::")
_TITLE_LINES = 50
_COMPRESSED = {b"\x1f\x8b\x08": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f": "zstd"}
_OURS = (duckdb.ParserException, duckdb.BinderException, duckdb.InterruptException)


def plain(name: str) -> str:
    """Column names match whatever their case and spacing: `User ID` is `user_id`."""
    return re.sub(r"[\s_-]+", "", name).casefold()


@dataclass(frozen=True)
class Column:
    name: str
    sql: str
    type: str = "VARCHAR"


@dataclass(frozen=True)
class Relation:
    """Once `sql` has been scanned, `malformed` selects the `line` of each row that it skipped,
    and whether that row `runs_on` over later lines."""

    name: str
    sql: str
    columns: tuple[Column, ...]
    malformed: str | None = None
    delimiter: str | None = None

    def find(self, name: str) -> Column | None:
        alike = [c for c in self.columns if name and plain(c.name) == plain(name)]
        matches = [column for column in alike if column.name == name] or alike
        if len(matches) > 1:
            raise InputError(f"{self.name} has several columns named {name!r}. Keep one.")
        return matches[0] if matches else None

    def require(self, name: str, remedy: str) -> Column:
        if column := self.find(name):
            return column
        names = [column.name[:40] for column in self.columns]
        near = "".join(f" Is it {n!r}?" for n in difflib.get_close_matches(name, names, 1))
        if self.delimiter and any(name.isdigit() for name in names):
            remedy = "If the file has no header line, list its columns under [data.headers]."
        raise InputError(
            f"{self.name} has no column {name!r}, only {str(names[:25])[1:-1] or 'none'}.{near} "
            f"{remedy}"
        )


@dataclass(frozen=True)
class Reader:
    connection: Connection
    scratch: Path
    data: DataConfig

    @contextmanager
    def open(
        self,
        source: Source,
        expected: Collection[str],
        header: tuple[str, ...] = (),
        growing: bool = False,
    ) -> Iterator[Relation]:
        """`expected` names tell the header from a title; a `growing` file may end mid-line."""
        with TemporaryDirectory(dir=self.scratch) as folder:
            copy = Path(folder) / "file"
            try:
                relation = self._relation(source, copy, expected, header, growing)
                folders = tuple(
                    Column(key, "NULL::VARCHAR" if value is None else literal(value))
                    for key, value in source.partition.items()
                    if not relation.find(key)
                )
                yield replace(relation, columns=relation.columns + folders)
            except UnicodeError as error:
                raise InputError(
                    f"{source.name} is not {self.data.encoding} text. Set data.encoding to its "
                    "encoding, such as cp1252 or utf-16, or save it as CSV in UTF-8."
                ) from error
            except _OURS:
                raise
            except (duckdb.Error, pa.ArrowException, csv.Error, OSError) as error:
                cause = re.sub(rf"{re.escape(folder)}[/\w.]*", "the file", str(error))
                cause = cause.partition("\n")[0][:300]
                raise InputError(
                    f"Cannot read {source.name}: {cause.rstrip('.')}. "
                    "If it is cut short or damaged, deliver it again."
                ) from error

    def _relation(
        self,
        source: Source,
        copy: Path,
        expected: Collection[str],
        header: tuple[str, ...],
        growing: bool,
    ) -> Relation:
        raw = source.fetch(copy.with_suffix(".raw"))
        with raw.open("rb") as file:
            magic = file.read(4)
        if magic == b"PAR1" or (magic and PurePosixPath(source.path).suffix in PARQUET):
            return self._parquet(source, raw)
        if magic == b"PK\x03\x04":
            raise InputError(f"{source.name} is a workbook or a zip file. Save it as CSV.")
        self._copy_text(raw, copy, _COMPRESSED.get(magic[:3]), growing)
        with copy.open(encoding="utf-8") as text:
            head = text.read(MAX_LINE_BYTES)
        if not head.strip() and not growing:
            raise InputError(f"{source.name} is empty. Deliver it again, or remove it.")
        if opening := re.match(r"\s*(\[\s*)?\{", head):
            return self._json(source, copy, is_array=bool(opening[1]))
        if {".jsonl", ".ndjson"} & set(PurePosixPath(source.path).suffixes):
            return self._json(source, copy, is_array=False)
        if len(head) == MAX_LINE_BYTES and "\n" not in head:
            raise InputError(
                f"{source.name} has a line past the limit of {MAX_LINE_BYTES:,} bytes. "
                "Give a file with a row a line."
            )
        return self._csv(source, copy, head, expected, header)

    def _copy_text(self, raw: Path, copy: Path, compression: str | None, growing: bool) -> None:
        """To plain UTF-8. Arrow notices a compressed file that was cut short."""
        encoding = "utf-8-sig" if plain(self.data.encoding) == "utf8" else self.data.encoding
        errors = "replace" if growing else "strict"
        with (
            pa.input_stream(raw, compression) as stream,
            io.TextIOWrapper(stream, encoding, errors) as text,
            copy.open("w", encoding="utf-8") as out,
        ):
            shutil.copyfileobj(text, out, 1 << 20)
        if growing:
            with copy.open("rb") as file:
                start = file.seek(max(0, copy.stat().st_size - MAX_LINE_BYTES))
                os.truncate(copy, start + file.read().rfind(b"\n") + 1)

    def _parquet(self, source: Source, raw: Path) -> Relation:
        sql = f"read_parquet({literal(raw)}, hive_partitioning = false, binary_as_string = true)"
        described = self.connection.execute(f"DESCRIBE FROM {sql}").fetchall()
        columns = (Column(name, f"file.{identifier(name)}", kind) for name, kind, *_ in described)
        return Relation(source.name, f"{sql} AS file", tuple(columns))

    def _json(self, source: Source, copy: Path, is_array: bool) -> Relation:
        form = "'array'" if is_array else "'newline_delimited', ignore_errors = true"
        rows = f"read_json_objects({literal(copy)}, format = {form}, hive_partitioning = false)"
        found = self.connection.execute(
            f"SELECT DISTINCT unnest(keys) FROM (SELECT DISTINCT json_keys(json) keys FROM {rows}) "
            "ORDER BY 1 LIMIT 10000"
        ).fetchall()
        keys = [key for (key,) in found]
        pointers = [literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys]
        cells = f"json_extract_string(json, [{', '.join(pointers)}])" if keys else "NULL"
        return Relation(
            source.name,
            f"(SELECT {cells} AS cells FROM {rows}) AS file",
            tuple(Column(key, f"file.cells[{number}]") for number, key in enumerate(keys, 1)),
            f"SELECT line, false AS runs_on FROM {rows} WITH ORDINALITY AS t(json, line) "
            "WHERE json IS NULL OR NOT starts_with(json, '{')",
        )

    def _csv(
        self,
        source: Source,
        copy: Path,
        head: str,
        expected: Collection[str],
        header: tuple[str, ...],
    ) -> Relation:
        delimiters = (self.data.delimiter,) if self.data.delimiter else _DELIMITERS
        lines = head.split("\n", _TITLE_LINES)[:_TITLE_LINES]
        if header:
            first = next((line for line in lines if line.strip()), "")
            delimiter = min(delimiters, key=lambda d: abs(len(_cells(first, d)) - len(header)))
            skip, names = 0, list(header)
        else:
            skip, delimiter, names = _find_header(lines, delimiters, expected)
        self.connection.execute(
            "DROP TABLE IF EXISTS reject_errors; DROP TABLE IF EXISTS reject_scans"
        )
        types = ", ".join(f"c{number}: 'VARCHAR'" for number in range(len(names)))
        blanks = literal(delimiter + " \t\n")
        quote = literal('"' if len(delimiter) == 1 else "")
        return Relation(
            source.name,
            f"""read_csv({literal(copy)}, auto_detect = false, header = false, skip = {skip},
                delim = {literal(delimiter)}, quote = {quote}, escape = {quote},
                columns = {{{types}}}, store_rejects = true, hive_partitioning = false,
                max_line_size = {MAX_LINE_BYTES}) AS file""",
            tuple(Column(name.strip(), f"file.c{number}") for number, name in enumerate(names)),
            f"""SELECT DISTINCT line,
                error_type = 'UNQUOTED VALUE' AND chr(10) IN trim(csv_line, chr(10)) AS runs_on
            FROM reject_errors WHERE trim(csv_line, {blanks}) <> ''""",
            delimiter,
        )


def _cells(line: str, delimiter: str) -> list[str]:
    if len(delimiter) > 1:
        return line.split(delimiter)
    return next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))


def _find_header(
    lines: list[str], delimiters: tuple[str, ...], expected: Collection[str]
) -> tuple[int, str, list[str]]:
    """The line that names most of the expected columns: its number, delimiter and cells."""
    wanted = {plain(name) for name in expected if name}
    readings = [
        (number, delimiter, _cells(line, delimiter))
        for (number, line), delimiter in itertools.product(enumerate(lines, 1), delimiters)
    ]

    def merit(reading: tuple[int, str, list[str]]) -> tuple[int, int]:
        names = {plain(cell) for cell in reading[2]}
        return len(wanted & names), sum(not name[:1].isdigit() for name in names if name)

    return max(readings, key=merit)
