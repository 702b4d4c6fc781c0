"""The item and user tables. New rows replace old ones, and ids that have left keep theirs."""

from collections.abc import Sequence

from fancycle.core.config.data import DataConfig
from fancycle.core.errors import InputError
from fancycle.core.files import digest
from fancycle.ingest import rows
from fancycle.ingest.erased import not_erased
from fancycle.ingest.parts import settings_key
from fancycle.ingest.quarantine import Tally, enforce, set_aside
from fancycle.ingest.readers import Reader
from fancycle.ingest.sources import Source
from fancycle.ingest.state import State, Store, Table
from fancycle.ingest.values import Values

_REPEATED = "the id is repeated with other values; give each id one row"


def update_table(
    store: Store, state: State, data: DataConfig, side: str, sources: Sequence[Source]
) -> Table:
    """Among `sources`, a later name wins, so a folder may hold daily snapshots."""
    stamp = digest([(s.name, s.stamp) for s in sources], settings_key(data, state))
    old = state.tables.get(side)
    if old and old.stamp == stamp:
        return old
    tallies = [_load(store, state, data, side, source, n) for n, source in enumerate(sources)]
    enforce(store, tallies, data.max_quarantined)
    if not any(tally.rows for tally in tallies):
        raise InputError(f"{sources[0].name} has no rows. Deliver the {side} table again.")
    execute, key = store.connection.execute, f"{side}_id"
    versions = " UNION ALL BY NAME ".join(
        f"SELECT * EXCLUDE (reason, cells), {n} AS version FROM table_{n} WHERE reason IS NULL"
        for n in range(len(sources))
    )
    columns = [name for name, *_ in execute(f"DESCRIBE {versions}").fetchall() if name != "version"]
    if old and _same_types(store, old, versions):
        versions += f" UNION ALL BY NAME SELECT *, -1 AS version FROM {store.read(old.path)}"
    path = publish_table(
        store,
        side,
        f"""SELECT {", ".join(columns)} FROM ({versions})
        QUALIFY version = max(version) OVER (PARTITION BY {key})""",
    )
    for number in range(len(sources)):
        execute(f"DROP TABLE table_{number}")
    return Table(
        stamp=stamp,
        path=path,
        provides=tuple(columns[1:]),
        quarantined=sum(tally.quarantined for tally in tallies),
        quarantine=tuple(tally.path for tally in tallies if tally.path),
    )


def _same_types(store: Store, old: Table, new: str) -> bool:
    """Whether no attribute has changed between text and number."""
    was, now = (
        {name: kind for name, kind, *_ in store.connection.execute(f"DESCRIBE {q}").fetchall()}
        for q in (f"FROM {store.read(old.path)}", new)
    )
    return all(was[name] == now[name] for name in was.keys() & now.keys())


def publish_table(store: Store, side: str, query: str) -> str:
    """Store the rows under a name that follows from them."""
    store.connection.execute(f"CREATE OR REPLACE TABLE published AS {query}")
    content = store.connection.execute("SELECT sum(hash(hash(published))) FROM published")
    key = digest(str(content.fetchall()), store.connection.table("published").columns)
    path = f"log/tables/{side}s-{key}.parquet"
    if not (store.workspace / path).exists():
        store.write("FROM published", path)
    store.connection.execute("DROP TABLE published")
    return path


def _load(
    store: Store, state: State, data: DataConfig, side: str, source: Source, number: int
) -> Tally:
    key, names = f"{side}_id", data.columns
    named_key = getattr(names, f"{side}s_key")
    attributes = [attribute for attribute in state.attributes if attribute.side == side]
    reader = Reader(store.connection, store.scratch, data)
    expected = rows.expected_names(names, attributes)
    with reader.open(source, expected, getattr(data.headers, f"{side}s")) as relation:
        values = Values(store.connection, relation, data)
        remedy = f"Name the {side} table's id column in data.columns.{side}s_key."
        outputs = {key: values.id(relation.require(named_key or getattr(names, key), remedy))}
        if side == "item" and (category := relation.find(names.category_id)):
            outputs["category_id"] = values.first(category)
        for attribute in attributes:
            if column := relation.find(attribute.name):
                outputs[attribute.column] = rows.attribute_value(values, attribute, column)
        store.connection.execute(f"""
            CREATE TABLE table_{number} AS
            SELECT * REPLACE (
                coalesce(reason, CASE WHEN row_number() OVER (
                    PARTITION BY {key}, reason ORDER BY {", ".join(outputs)}
                ) > 1 THEN '{_REPEATED}' END) AS reason,
                coalesce(cells, json_object('id', {key})::VARCHAR) AS cells)
            FROM (SELECT DISTINCT * FROM ({values.query(outputs)}))
            WHERE {not_erased(store) if side == "user" else "true"}""")
        owner = key if side == "user" else "NULL::VARCHAR"
        return set_aside(store, relation, f"table_{number}", owner)
