"""What a sample of a file's rows says about each of its columns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fancycle.core.errors import InputError
from fancycle.core.sql import identifier
from fancycle.ingest.readers import Column, Reader, Relation
from fancycle.ingest.sources import Source
from fancycle.ingest.values import Values

_SAMPLE_ROWS = 50_000
_MAX_COLUMNS = 300


@dataclass(frozen=True)
class Facts:
    """Shares are of the cells that are filled. `length` is the mean length of a list."""

    name: str
    filled: int
    distinct: int
    numbers: float
    flags: float
    times: float
    length: float | None
    separator: str | None
    typical: float | None
    first: int | None
    last: int | None


@dataclass(frozen=True)
class Survey:
    reader: Reader
    table: str
    columns: tuple[Facts, ...]

    def foretells(self, column: Facts, clicked: str) -> bool:
        """Whether the column alone all but gives away the click, as no honest feature does."""
        cell = f"{identifier(column.name)}::VARCHAR"
        if column.numbers > 0.99 and column.distinct > 50:
            cell = f"floor(20 * percent_rank() OVER (ORDER BY TRY_CAST({cell} AS DOUBLE)))"
        elif column.distinct > 50:
            cell = f"{cell} IS NULL"
        ((explained,),) = self.reader.connection.execute(f"""
            SELECT var_pop(rate) / nullif(var_pop(label), 0) FROM (
                SELECT label, avg(label) OVER (PARTITION BY bin) AS rate FROM (
                    SELECT {cell} AS bin, TRY_CAST({identifier(clicked)} AS BOOLEAN)::INT AS label
                    FROM {self.table})
            )""").fetchall()
        return bool(explained and explained > 0.4)


def survey(
    reader: Reader, table: str, sources: Sequence[Source], expected: Collection[str]
) -> Survey:
    """Sample the first file and the last, which between them span the log."""
    execute, samples = reader.connection.execute, []
    for number, source in enumerate({s.name: s for s in (sources[0], sources[-1])}.values()):
        with reader.open(source, expected) as relation:
            named = {c.name.lower(): c for c in relation.columns[:_MAX_COLUMNS] if c.name}
            if not named:
                raise InputError(f"{source.name} has no columns. Give a file with a header line.")
            cells = ", ".join(f"{c.sql} AS {identifier(c.name)}" for c in named.values())
            execute(f"""CREATE TABLE {table}_{number} AS SELECT {cells} FROM {relation.sql}
                USING SAMPLE reservoir({_SAMPLE_ROWS} ROWS) REPEATABLE (0)""")
            samples.append(f"FROM {table}_{number}")
    execute(f"CREATE TABLE {table} AS {' UNION ALL BY NAME '.join(samples)}")
    columns = tuple(
        Column(name, f"file.{identifier(name)}", kind)
        for name, kind, *_ in execute(f"DESCRIBE {table}").fetchall()
    )
    sample = Relation(sources[0].name, f"{table} AS file", columns)
    return Survey(reader, table, tuple(_facts(reader, sample, column) for column in columns))


def _facts(reader: Reader, sample: Relation, column: Column) -> Facts:
    values = Values(reader.connection, sample, reader.data)
    text = Column(column.name, f"{column.sql}::VARCHAR")
    moment = values.time(text if column.type.endswith("]") else column)
    query = values.query({"moment": moment, "cell": f"nullif(trim({text.sql}), '')"})
    (found,) = reader.connection.execute(f"""
        SELECT count(*), count(DISTINCT cell), count(number) / count(*),
            count(*) FILTER (TRY_CAST(cell AS BOOLEAN) IS NOT NULL OR number IN (0, 1)) / count(*),
            count(*) FILTER (reason IS NULL) / count(*),
            avg(CASE WHEN cell LIKE '[%]' THEN len(TRY_CAST(cell AS VARCHAR[])) END),
            mode(nullif(regexp_extract(cell, '\\S([|;,])\\S', 1), '')),
            median(number), min(moment) FILTER (reason IS NULL), max(moment) FILTER (reason IS NULL)
        FROM (SELECT *, TRY_CAST(replace(cell, ',', '.') AS DOUBLE) AS number FROM ({query}))
        WHERE cell IS NOT NULL""").fetchall()
    return Facts(column.name, *found)
