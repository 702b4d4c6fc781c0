"""The canonical columns of one log file, click file or file that the Ranker recorded."""

from collections.abc import Collection

from fancycle.core.config.data import Columns
from fancycle.core.config.features import Attribute
from fancycle.core.errors import InputError
from fancycle.ingest.readers import Column
from fancycle.ingest.values import Values

MAX_REQUEST_ITEMS = 10_000
_TYPES = {
    "user_id": "VARCHAR",
    "item_id": "VARCHAR",
    "request_id": "VARCHAR",
    "timestamp": "BIGINT",
    "clicked": "BOOLEAN",
    "click_time": "BIGINT",
    "category_id": "VARCHAR",
    "position": "INTEGER",
    "arm": "VARCHAR",
}


def schema(attributes: Collection[Attribute]) -> dict[str, str]:
    return _TYPES | {a.column: "DOUBLE" if a.numeric else "VARCHAR" for a in attributes}


def attribute_value(values: Values, attribute: Attribute, column: Column) -> str:
    if attribute.numeric:
        return values.number(column)
    return values.first(column) if column.type.endswith("]") else values.text(column)


def _required(values: Values, key: str, otherwise: str = "") -> Column:
    remedy = f"Name it in data.columns.{key}{otherwise}; `fancycle init` proposes a config."
    return values.relation.require(getattr(values.data.columns, key), remedy)


def _optional(values: Values, key: str) -> Column | None:
    """A column that the config renames must be there."""
    name = getattr(values.data.columns, key)
    return values.relation.find(name) if name in ("", key) else _required(values, key)


def click_events(values: Values) -> dict[str, str]:
    names, find = values.data.columns, values.relation.find
    outputs = {
        "user_id": values.id(_required(values, "user_id")),
        "item_id": values.id(_required(values, "item_id")),
        "timestamp": values.time(find(names.click_time) or _required(values, "timestamp")),
    }
    if request := find(names.request_id):
        outputs["request_id"] = values.id(request, required=False)
    return outputs


def impressions(
    values: Values, attributes: Collection[Attribute], elsewhere: Collection[str]
) -> dict[str, str]:
    """SQL for each column that the file has. Those in `elsewhere` it need not have."""
    data, relation = values.data, values.relation
    outputs = {
        "user_id": values.id(_required(values, "user_id")),
        "timestamp": values.time(_required(values, "timestamp")),
    }
    if data.columns.shown:
        outputs["item_id"], outputs["clicked"], outputs["position"] = _slate(values)
    else:
        outputs["item_id"], outputs["clicked"] = _single(values)
        if position := _optional(values, "position"):
            outputs["position"] = values.position(position)
    if request := _optional(values, "request_id"):
        outputs["request_id"] = values.id(request, required=False)
    if arm := _optional(values, "arm"):
        outputs["arm"] = values.text(arm)
    name = data.columns.click_time
    if click_time := relation.find(name) if data.clicks else _optional(values, "click_time"):
        outputs["click_time"] = values.time(click_time, needed=outputs["clicked"])

    def of_item(column: Column) -> Column:
        """Beside a list of items, a list of their values."""
        if not data.columns.shown:
            return column
        listed = values.many(column).sql
        at = f"CASE len({listed}) WHEN 1 THEN 1 ELSE {outputs['position']} + 1 END"
        return Column(column.name, values.let(f"{listed}[{at}]"))

    if category := relation.find(data.columns.category_id):
        outputs["category_id"] = values.first(of_item(category))
    elif data.columns.category_id and "category_id" not in elsewhere:
        _required(values, "category_id", ' ("" if there is none), or give --items a table with it')
    for attribute in attributes:
        if column := relation.find(attribute.name):
            column = of_item(column) if attribute.side == "item" else column
            outputs[attribute.column] = attribute_value(values, attribute, column)
        elif attribute.column not in elsewhere:
            table = (
                ""
                if attribute.side == "context"
                else f", or give --{attribute.side}s a table with it"
            )
            relation.require(attribute.name, f"Correct features.{attribute.side}{table}.")
    return outputs


def _clicked_column(values: Values) -> Column | None:
    if values.data.positives_only:
        return None
    if values.data.clicks:
        return values.relation.find(values.data.columns.clicked)
    return _required(values, "clicked", ", or set data.clicks or data.positives_only")


def _single(values: Values) -> tuple[str, str]:
    item = _required(values, "item_id", " (or, if it lists a request's items, data.columns.shown)")
    if item.type.endswith("]"):
        raise InputError(
            f"In {values.relation.name}, {item.name} holds lists. Name it in data.columns.shown."
        )
    clicked = _clicked_column(values)
    return values.id(item), values.flag(clicked) if clicked else str(values.data.positives_only)


def _slate(values: Values) -> tuple[str, str, str]:
    """One row for each item of a request: its id, whether it was clicked, and its position."""
    column, clicked = _required(values, "shown"), _clicked_column(values)
    shown = values.many(column).sql
    too_long = values.let(f"len({shown}) > {MAX_REQUEST_ITEMS}")
    values.refuse(too_long, f"{column.name} is past the limit of {MAX_REQUEST_ITEMS:,} items")
    if not column.type.endswith("]") and not values.data.list_separator:
        values.refuse(
            f"len({shown}) = 1 AND regexp_matches({shown}[1], '[,;| ]')",
            f"{column.name} lists several items; set data.list_separator",
        )
    count = f"CASE WHEN {too_long} THEN 1 ELSE len({shown}) END"
    flags = f"list_transform({shown}, lambda x: {values.data.positives_only})"
    if clicked:
        liked = values.let(f"coalesce({values.many(clicked).sql}, [])")
        all_shown = values.let(f"list_has_all({shown}, {liked})")
        as_flags = values.let(f"TRY_CAST({liked} AS BOOLEAN[])")
        # A 0 or 1 for each item, unless those are the very items' ids.
        parallel = values.let(
            f"len({liked}) = len({shown}) AND list_count({as_flags}) = len({shown}) "
            f"AND NOT ({all_shown} AND list_unique({liked}) = len({liked}))"
        )
        values.refuse(
            f"NOT {all_shown} AND NOT {parallel}",
            f"{clicked.name} lists an item that is not in {column.name}",
        )
        flags = f"""CASE WHEN {parallel} THEN {as_flags} WHEN NOT {too_long}
            THEN list_transform({shown}, lambda x: list_contains({liked}, x)) END"""
    entry = values.let(f"unnest(list_zip({shown}, {flags}, range({count}), true))")
    item = values.id(Column(column.name, values.let(f"{entry}[1]")))
    return item, values.let(f"coalesce({entry}[2], false)"), values.let(f"{entry}[3]")


def expected_names(columns: Columns, attributes: Collection[Attribute]) -> list[str]:
    return [*columns.model_dump().values(), *(attribute.name for attribute in attributes)]
