"""SQL that reads a cell as an id, a time, a click or a number, and says when it cannot."""

import re
import time
from dataclasses import dataclass, field

from fancycle.core.clock import DAY
from fancycle.core.config.data import DataConfig
from fancycle.core.errors import InputError
from fancycle.core.sql import Connection, literal
from fancycle.ingest.readers import Column, Relation

MAX_TEXT = 512
EARLIEST = 631_152_000_000  # 1990. From here on, a number's size tells its unit.
FUTURE_DAYS = 366
_MICROSECONDS = {"s": "1e6", "ms": "1e3", "us": "1", "ns": "1e-3"}
_MISSING = "('', '-', 'na', 'n/a', '#n/a', 'nan', 'nat', 'null', 'none', '\\n')"
_BINARY = "WHEN 0 THEN false WHEN 1 THEN true"
_BLANKS = literal(" \t\n\u00a0")
_ROUNDED = r"'\d[.,]\d{1,5}E\+\d\d'"  # How a spreadsheet saves a long number.
_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DOUBLE|FLOAT|DECIMAL\(.*\)")


def is_numeric(column: Column) -> bool:
    return bool(_NUMERIC.fullmatch(column.type))


def _is_fractional(kind: str) -> bool:
    return kind in ("DOUBLE", "FLOAT") or kind.startswith("DECIMAL")


def _as_text(sql: str, kind: str) -> str:
    if _is_fractional(kind):  # pandas turns a column of whole numbers with a gap into floats.
        whole = f"TRY_CAST({sql} AS HUGEINT)"
        return f"""CASE WHEN {sql} = {whole} THEN {whole}::VARCHAR
            WHEN isfinite({sql}) THEN {sql}::VARCHAR END"""
    if kind != "VARCHAR":
        return f"{sql}::VARCHAR"
    padded = f"ascii({sql}) IN (9, 10, 32, 160) OR ascii(right({sql}, 1)) IN (9, 10, 32, 160)"
    return f"CASE WHEN {padded} THEN trim({sql}, {_BLANKS}) ELSE {sql} END"


@dataclass
class Values:
    """Builds one query over `relation`. Each method returns SQL for a clean value."""

    connection: Connection
    relation: Relation
    data: DataConfig
    _steps: list[str] = field(default_factory=list)
    _faults: list[str] = field(default_factory=list)
    _cells: dict[str, str] = field(default_factory=dict)

    def let(self, sql: str) -> str:
        """Name a value, so that it is computed once."""
        self._steps.append(sql)
        return f"_step_{len(self._steps)}"

    def refuse(self, condition: str, reason: str) -> None:
        self._faults.append(f"WHEN {condition} THEN {literal(reason)}")

    def query(self, outputs: dict[str, str]) -> str:
        """`outputs`, with the `reason` and `cells` of unusable rows. Empty rows are dropped."""
        rows = self.relation.sql
        for number, step in enumerate(self._steps, 1):
            rows = f"(SELECT *, {step} AS _step_{number} FROM {rows}) AS file"
        filled = " OR ".join(
            f"trim({cell}::VARCHAR, {_BLANKS}) <> ''" for cell in self._cells.values()
        )
        cells = ", ".join(
            f"{literal(name)}, left({sql}::VARCHAR, 100)" for name, sql in self._cells.items()
        )
        selected = ", ".join(f"{sql} AS {name}" for name, sql in outputs.items())
        return f"""
            SELECT {selected}, _reason AS reason,
                CASE WHEN _reason IS NOT NULL THEN json_object({cells})::VARCHAR END AS cells
            FROM (SELECT *, CASE {" ".join(self._faults)} END AS _reason FROM {rows}) AS file
            WHERE CASE WHEN _reason IS NULL THEN true ELSE {filled} END"""

    def _cell(self, column: Column) -> str:
        if column.sql.startswith("file."):
            self._cells.setdefault(column.name, column.sql)
        return column.sql

    def _string(self, column: Column) -> str:
        return self.let(f"nullif({self.let(_as_text(self._cell(column), column.type))}, '')")

    def text(self, column: Column) -> str:
        value = self._string(column)
        self.refuse(
            f"strlen({value}) > {MAX_TEXT}", f"{column.name} is past the limit of {MAX_TEXT} bytes"
        )
        return value

    def id(self, column: Column, required: bool = True) -> str:
        value = self.text(column)
        if required:
            self.refuse(f"{value} IS NULL", f"{column.name} is missing")
        lost = f"{column.name} was saved as a float and lost digits; export it as text"
        if column.type in ("DOUBLE", "FLOAT"):
            exact = 2 ** (53 if column.type == "DOUBLE" else 24)
            self.refuse(f"{value} IS NOT NULL AND abs({column.sql}) >= {exact}", lost)
        elif column.type == "VARCHAR":
            self.refuse(f"{value}[-3] = '+' AND regexp_full_match({value}, {_ROUNDED})", lost)
        return value

    def many(self, column: Column) -> Column:
        """A cell that lists values, as a column of lists. A plain value is a list of one."""
        if column.type.endswith("]"):
            kind = column.type.rpartition("[")[0]
            texts = f"list_transform({self._cell(column)}, lambda x: {_as_text('x', kind)})"
        else:
            cell, separator = self._string(column), self.data.list_separator
            parted = f"string_split({cell}, {literal(separator)})" if separator else f"[{cell}]"
            listed = f"CASE WHEN {cell} LIKE '[%]' THEN TRY_CAST({cell} AS VARCHAR[]) END"
            texts = f"list_transform(coalesce({listed}, {parted}), lambda x: nullif(trim(x), ''))"
        return Column(column.name, self.let(texts), "VARCHAR[]")

    def first(self, column: Column) -> str:
        """The first value, where the cell lists several."""
        if is_numeric(column):
            return self.text(column)
        if column.type.endswith("]"):
            return self.text(Column(column.name, f"{self.many(column).sql}[1]"))
        cell, separator = self._string(column), self.data.list_separator
        head = f"split_part({cell}, {literal(separator)}, 1)" if separator else cell
        listed = f"TRY_CAST({cell} AS VARCHAR[])"
        first = (
            f"CASE WHEN {cell} LIKE '[%]' AND {listed} IS NOT NULL THEN {listed}[1] ELSE {head} END"
        )
        return self.text(Column(column.name, self.let(first)))

    def flag(self, column: Column) -> str:
        if column.type == "BOOLEAN":
            value = self._cell(column)
        elif is_numeric(column):
            value = self.let(f"CASE {self._cell(column)} {_BINARY} END")
        else:
            cell = self._string(column)
            number = f"TRY_CAST(replace({cell}, ',', '.') AS DOUBLE)"
            value = self.let(f"coalesce(TRY_CAST({cell} AS BOOLEAN), CASE {number} {_BINARY} END)")
        self.refuse(f"{value} IS NULL", f"{column.name} is not 1/0, true/false or yes/no")
        return value

    def number(self, column: Column) -> str:
        if is_numeric(column) or column.type == "BOOLEAN":
            value = f"{self._cell(column)}::DOUBLE"
        else:
            cell, mark = self._string(column), self._decimal_mark(column)
            group = "[., \u00a0\u202f']".replace(mark, "")
            grouped = literal(rf"[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+([{mark}]\d*)?")
            bare = f"""CASE WHEN regexp_full_match({cell}, {grouped})
                THEN regexp_replace({cell}, {literal(group)}, '', 'g') ELSE {cell} END"""
            value = self.let(f"TRY_CAST(replace({bare}, '{mark}', '.') AS DOUBLE)")
            self.refuse(
                f"{value} IS NULL AND lower({cell}) NOT IN {_MISSING}",
                f"{column.name} is not a number",
            )
        return f"CASE WHEN isfinite({value}) THEN {value} END"

    def _decimal_mark(self, column: Column) -> str:
        """1,234 alone could be either; a value such as 0,5 in its column settles it."""
        if self.data.decimal or not column.sql.startswith("file."):
            return self.data.decimal or "."
        doubtful = r"regexp_full_match(x, '[-+]?[1-9]\d{0,2}[.,]\d{3}')"
        ((commas, points, example),) = self.connection.execute(rf"""
            SELECT
                count(*) FILTER (NOT {doubtful} AND regexp_full_match(x, '[^,]*,\d+|.*\..*\..*')),
                count(*) FILTER (NOT {doubtful} AND regexp_full_match(x, '[^.]*\.\d+|.*,.*,.*')),
                min(x) FILTER ({doubtful} AND (',' IN x OR {self.relation.delimiter == ";"}))
            FROM (SELECT trim({column.sql}::VARCHAR) AS x FROM {self.relation.sql})
            WHERE ',' IN x OR '.' IN x""").fetchall()
        if example and bool(commas) == bool(points):
            raise InputError(
                f"In {self.relation.name}, {column.name} has {example}, which could be a decimal "
                'or thousands. Set data.decimal to the decimal mark, "," or ".".'
            )
        return "," if commas > points else "."

    def position(self, column: Column) -> str:
        if is_numeric(column):
            value = self.let(f"TRY_CAST({self._cell(column)} AS INTEGER)")
        else:
            cell = self._string(column)
            value = self.let(f"TRY_CAST(replace({cell}, ',', '.') AS INTEGER)")
            self.refuse(
                f"{value} IS NULL AND lower({cell}) NOT IN {_MISSING}",
                f'{column.name} is not a number; to ignore it, set data.columns.position = ""',
            )
        return value

    def time(self, column: Column, needed: str | None = None) -> str:
        """Epoch ms. With `needed`, it may be missing, and counts only where that holds."""
        name, cell = column.name, self._cell(column)
        if column.type.startswith(("TIMESTAMP", "DATE")):
            moment = cell if "ZONE" in column.type else f"{cell}::TIMESTAMP::TIMESTAMPTZ"
            value, missing = self.let(f"epoch_us({moment}) // 1000"), f"{cell} IS NULL"
        elif is_numeric(column) and not self.data.time_format:
            value = self._epoch(self.let(f"{cell}::DOUBLE"))
            missing = f"({cell} IS NULL OR isnan({cell}::DOUBLE))"
        else:
            cell = self._string(column)
            value = self._written_time(cell)
            missing = f"({cell} IS NULL OR lower({cell}) IN {_MISSING})"
        if needed:
            value = self.let(f"CASE WHEN {needed} THEN nullif({value}, 0) END")
            given = f"{needed} AND NOT {missing} AND {cell}::VARCHAR NOT IN ('0', '0.0')"
        else:
            self.refuse(f"{value} IS NULL AND {missing}", f"{name} is missing")
            given = "true"
        if column.type in ("VARCHAR", "FLOAT"):
            rounded = (
                "true"
                if column.type == "FLOAT"
                else f"{cell}[-3] = '+' AND regexp_full_match({cell}, {_ROUNDED})"
            )
            self.refuse(rounded, f"{name} was rounded when it was saved; export all its digits")
        self.refuse(
            f"{value} IS NULL AND {given}",
            f"{name} does not match data.time_format"
            if self.data.time_format
            else f"{name} is not an epoch or ISO time; since day and month can come in either "
            'order, set data.time_format, such as "%d/%m/%Y %H:%M:%S"',
        )
        remedy = "check the clock, data.time_unit and data.time_format"
        latest = int(time.time() * 1000) + FUTURE_DAYS * DAY
        self.refuse(f"{value} > {latest}", f"{name} is over a year in the future; {remedy}")
        self.refuse(f"{value} < {EARLIEST}", f"{name} is before 1990; {remedy}")
        return value

    def _epoch(self, number: str) -> str:
        scale = _MICROSECONDS.get(self.data.time_unit or "") or (
            f"CASE WHEN {number} < 4e11 THEN 1e6 WHEN {number} < 4e14 THEN 1e3 "
            f"WHEN {number} < 4e17 THEN 1 ELSE 1e-3 END"
        )
        bounded = f"least(greatest({number} * {scale}, 0), 9e18)"
        return self.let(f"CASE WHEN NOT isnan({number}) THEN {bounded}::BIGINT // 1000 END")

    def _written_time(self, cell: str) -> str:
        if self.data.time_format:
            formatted = f"try_strptime({cell}, {literal(self.data.time_format)})::TIMESTAMPTZ"
        else:
            formatted = "NULL::TIMESTAMPTZ"
        stated = self.let(f"epoch_us({formatted}) // 1000")
        # ISO 8601 allows a decimal comma, and a year first leaves no doubt about the order.
        dotted = self.let(f"CASE WHEN ',' IN {cell} THEN replace({cell}, ',', '.') ELSE {cell} END")
        epoch = self._epoch(self.let(f"TRY_CAST({dotted} AS DOUBLE)"))
        iso = f"""CASE WHEN regexp_matches({cell}, '^\\d{{4}}[-/]')
            THEN epoch_us(TRY_CAST({dotted} AS TIMESTAMPTZ)) // 1000 END"""
        return self.let(f"coalesce({stated}, {epoch}, {iso})")
