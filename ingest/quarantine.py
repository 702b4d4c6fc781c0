"""Unusable rows: kept as JSON Lines with the reason, counted, and fatal past a share."""

from collections.abc import Sequence
from dataclasses import dataclass

from fancycle.core.errors import InputError
from fancycle.core.progress import say
from fancycle.core.sql import literal
from fancycle.ingest.readers import Relation
from fancycle.ingest.state import Store

_MALFORMED = "the line is malformed, or has more or fewer fields than the header"


@dataclass(frozen=True)
class Tally:
    """What became of one file's rows."""

    source: str
    rows: int
    quarantined: int = 0
    path: str | None = None
    commonest: str = ""


def set_aside(store: Store, relation: Relation, parsed: str, user: str = "user_id") -> Tally:
    """Write out the rows of `parsed` that have a reason, and the lines that the reader skipped.

    A skipped line is kept by number alone: nobody knows whose it is, so it could not be erased.
    """
    unusable = f"""
        SELECT reason, left({user}, 1000) AS user_id, cells::JSON AS cells, NULL::BIGINT AS line
        FROM {parsed} WHERE reason IS NOT NULL"""
    execute = store.connection.execute
    if relation.malformed:
        for (line,) in execute(f"SELECT line FROM ({relation.malformed}) WHERE runs_on").fetchall():
            raise InputError(
                f"In {relation.name}, a quote in row {line} is never closed, and swallows the rows "
                'after it. Close it, or write it as "" inside a quoted field.'
            )
        unusable += (
            f" UNION ALL SELECT '{_MALFORMED}', NULL, NULL, line FROM ({relation.malformed})"
        )
    ((usable,),) = execute(f"SELECT count(*) - count(reason) FROM {parsed}").fetchall()
    reasons = execute(f"""
        SELECT count(*), reason, min(coalesce(cells::VARCHAR, 'line ' || line))
        FROM ({unusable}) GROUP BY reason ORDER BY 1 DESC, 2""").fetchall()
    if not reasons:
        return Tally(relation.name, usable)
    path = store.new_path("quarantine", ".jsonl")
    store.write(f"SELECT {literal(relation.name)} AS file, * FROM ({unusable})", path)
    count = sum(count for count, _, _ in reasons)
    _, reason, example = reasons[0]
    return Tally(relation.name, usable + count, count, path, f"{reason}. One is {example[:300]}")


def enforce(store: Store, tallies: Sequence[Tally], limit: float) -> None:
    """Stop if too many of the rows just read are unusable."""
    count, rows = sum(t.quarantined for t in tallies), sum(t.rows for t in tallies)
    if not count:
        return
    worst = max(tallies, key=lambda tally: tally.quarantined)
    found = f"{count:,} of {rows:,} rows read ({count / rows:.1%}) are unusable"
    cause = (
        f"Most often, in {worst.source}, {worst.commonest}. "
        f"They are listed in {store.workspace / str(worst.path)}."
    )
    if count > limit * rows or count == rows:
        raise InputError(
            f"{found}, and data.max_quarantined allows {limit:.1%}. {cause} Nothing was ingested."
        )
    say(f"{found}. {cause}")
