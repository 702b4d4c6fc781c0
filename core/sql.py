"""DuckDB connections with bounded memory, and quoting for what cannot be a bound parameter."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from fancycle.core.workspace import Workspace

Connection = duckdb.DuckDBPyConnection


@contextmanager
def connect(workspace: Workspace, memory: str = "1500MB") -> Iterator[Connection]:
    """An in-memory database that spills to the workspace and downloads no extension."""
    with workspace.scratch() as spill:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "memory_limit": memory,
            "temp_directory": str(spill),
            "autoinstall_known_extensions": False,
            "preserve_insertion_order": False,
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            try:
                yield connection
            except RuntimeError as error:
                if str(error) == "Query interrupted":  # How DuckDB reports Ctrl-C.
                    raise KeyboardInterrupt from None
                raise


def literal(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
