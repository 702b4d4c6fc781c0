"""`fancycle init`: a first guess at the column mapping and the features, for the user to check."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from fancycle.core.clock import DAY, HOUR
from fancycle.core.config.data import DataConfig
from fancycle.core.sql import connect, literal
from fancycle.core.workspace import Workspace
from fancycle.ingest.readers import Reader, plain
from fancycle.ingest.sources import find
from fancycle.ingest.survey import Facts, Survey, survey

# Names as `plain` spells them, the likeliest first.
_NAMES = {
    "user_id": "userid user uid customerid customer visitorid visitor memberid accountid viewerid "
    "clientid readerid shopperid deviceid",
    "item_id": "itemid item iid videoid video productid product sku articleid article movieid "
    "adid contentid postid trackid songid newsid docid listingid offerid",
    "category_id": "categoryid category cateid catid cat categories genre genres topic tag tags "
    "section department vertical",
    "timestamp": "timestamp ts time timems eventtime datetime shownat createdat date",
    "clicked": "clicked isclick isclicked click clk wasclicked clicks label liked target y",
    "click_time": "clicktime clickedat clickts clicktimestamp",
    "request_id": "requestid reqid request slateid pageviewid queryid",
    "position": "position pos rank slot",
    "arm": "arm variant abgroup treatment",
    "shown": "shown items itemids impressions slate candidates",
}
_CONTEXT = re.compile(r"tab|surface|page(type)?|placement|device(type)?|platform|country|os|scene")
_OUTCOME = re.compile(
    r"\b(click|like|follow|comment|forward|share[ds]?\b|hate|dislike|fav|view|play(?!er|list)|watch"
    r"|dwell|stay|enter(ed)?\b|purchas|buy|bought|order|cart|conver|revenue|ctr\b|label|probab"
    r"|predict|score|fans?\b|friend)"
)
_CODE = re.compile(r"\b(id|type|code|status|zip|feat\d*)\b")
_MAX_FEATURES = 5  # For each side. More can be added, but a first config should be short.


@dataclass
class Proposal:
    """`data` and `columns` hold settings by key; `doubts` are what the user must settle."""

    data: dict[str, object] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    features: dict[str, list[str]] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    split_by_time: bool = False
    doubts: list[str] = field(default_factory=list)

    def leave_out(self, name: str, reason: str) -> None:
        self.left_out.setdefault(reason, []).append(name)


def propose(data: DataConfig) -> Proposal:
    known = " ".join(_NAMES.values()).split()
    sources = {side: find([at]) for side, at in (("item", data.items), ("user", data.users)) if at}
    taken = {source.name for table in sources.values() for source in table}
    logs = find(data.logs)
    sources["log"] = [source for source in logs if source.name not in taken] or logs
    with TemporaryDirectory() as folder, connect(Workspace(Path(folder))) as connection:
        connection.execute(f"SET TimeZone = {literal(data.timezone)}")
        reader = Reader(connection, Path(folder), data)
        tables = {side: survey(reader, f"{side}s", at, known) for side, at in sources.items()}
        log, proposal = tables.pop("log"), Proposal()
        _map_log(proposal, log, tables)
        _map_tables(proposal, log, tables)
        _map_time(proposal, log, data.timezone)
        _choose_features(proposal, log, tables)
    return proposal


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower()


def _named(key: str, columns: Iterable[Facts]) -> Facts | None:
    by_name = {plain(column.name): column for column in columns}
    return next((by_name[name] for name in _NAMES[key].split() if name in by_name), None)


def _map_log(proposal: Proposal, log: Survey, tables: dict[str, Survey]) -> None:
    single = [column for column in log.columns if column.length is None]
    keys = ("user_id", "item_id", "click_time", "request_id", "arm")
    found = {key: _named(key, single) for key in keys}
    found["position"] = _named("position", (c for c in single if c.numbers > 0.9))
    for side, table in tables.items():  # A table's id is the column that it shares with the log.
        ids = {plain(c.name) for c in table.columns if c.distinct > 0.9 * c.filled} - {"id"}
        found[f"{side}_id"] = found[f"{side}_id"] or next(
            (c for c in single if plain(c.name) in ids), None
        )
    lists = sorted((c for c in log.columns if c.length is not None), key=lambda c: -(c.length or 0))
    if not found["item_id"] and (shown := _named("shown", log.columns) or next(iter(lists), None)):
        others = [column for column in lists if column != shown]
        found["shown"] = shown
        found["clicked"] = _named("clicked", log.columns) or next(reversed(others), None)
        found["request_id"] = found["request_id"] or next(
            (c for c in single if plain(c.name) == "id"), None
        )
        if shown.length is None and shown.separator:
            proposal.data["list_separator"] = shown.separator
    else:
        flags = [column for column in single if column.flags > 0.9]
        clicks = (column for column in flags if "click" in column.name.lower())
        found["clicked"] = _named("clicked", flags) or next(clicks, None)
    proposal.columns |= {key: column.name for key, column in found.items() if column}
    for key in ("user_id", "shown" if "shown" in found else "item_id"):
        if not found[key]:
            proposal.doubts.append(f"No column looks like {key}: name it under [data.columns].")
    if not found["clicked"]:
        proposal.doubts.append(
            "No column looks like a click: name it under [data.columns], or set data.clicks to "
            "the click events, or set data.positives_only if every row is a click."
        )


def _map_tables(proposal: Proposal, log: Survey, tables: dict[str, Survey]) -> None:
    for side, table in tables.items():
        key = f"{side}_id"
        if plain(proposal.columns.get(key, key)) not in {plain(c.name) for c in table.columns}:
            unique = (c for c in table.columns if c.distinct > 0.9 * c.filled)
            column = _named(key, table.columns) or next(unique, table.columns[0])
            proposal.columns[f"{side}s_key"] = column.name
    described = log.columns + (tables["item"].columns if "item" in tables else ())
    category = _named("category_id", described)
    proposal.columns["category_id"] = category.name if category else ""
    if not category:
        proposal.doubts.append(
            "No column looks like a category, and fatigue needs one: name it in category_id."
        )
    elif category.length is None and category.separator:
        proposal.data.setdefault("list_separator", category.separator)


def _map_time(proposal: Proposal, log: Survey, timezone: str) -> None:
    free = [column for column in log.columns if column.name not in proposal.columns.values()]
    times = [c for c in free if c.times > 0.9 and not _CODE.search(_words(c.name))]
    finest = max(times, key=lambda column: column.distinct, default=None)
    named = _named("timestamp", times)
    column = named if named and finest and named.distinct * 2 > finest.distinct else finest
    if not column or column.first is None or column.last is None:
        if unread := _named("timestamp", free):
            proposal.columns["timestamp"] = unread.name
        proposal.doubts.append(
            "No column holds epoch or ISO times: name it in timestamp, and set data.time_format, "
            'such as "%d/%m/%Y %H:%M:%S".'
        )
        return
    proposal.columns["timestamp"] = column.name
    if column.numbers > 0.9 and column.typical:
        units = {"s": 4e11, "ms": 4e14, "us": 4e17}
        proposal.data["time_unit"] = next((u for u in units if column.typical < units[u]), "ns")
    proposal.split_by_time = column.last - column.first < 3 * DAY
    hour = datetime.fromtimestamp((column.last + HOUR // 6) / 1000, UTC).hour
    if (
        timezone == "UTC"
        and hour
        and column.last % HOUR > HOUR * 5 // 6
        and not proposal.split_by_time
    ):
        proposal.doubts.append(
            f"The log ends just before {hour:02}:00 UTC, which is midnight at "
            f"UTC{(11 - hour) % 24 - 11:+}. Set data.timezone, or its last day will look partial."
        )


def _choose_features(proposal: Proposal, log: Survey, tables: dict[str, Survey]) -> None:
    used = {plain(name) for name in proposal.columns.values()}
    for side, table in (*tables.items(), ("context", log)):
        for column in table.columns:
            if plain(column.name) in used:
                continue
            used.add(plain(column.name))
            reason = _objection(proposal, side, table, column)
            if not reason and len(proposal.features.get(side, ())) == _MAX_FEATURES:
                reason = f"Could also go in `{side}`"
            if reason:
                proposal.leave_out(column.name, reason)
                continue
            proposal.features.setdefault(side, []).append(column.name)
            if _is_quantity(column):
                proposal.features.setdefault("numeric", []).append(column.name)


def _is_quantity(column: Facts) -> bool:
    return column.numbers > 0.99 and column.distinct > 20 and not _CODE.search(_words(column.name))


def _objection(proposal: Proposal, side: str, table: Survey, column: Facts) -> str | None:
    """Why the column should not be a feature. One from the log needs a reason to be trusted."""
    words, clicked = _words(column.name), proposal.columns.get("clicked")
    if side == "context":
        if _OUTCOME.search(words) or "rating" in words:
            return "Named like outcomes, which are known only after the click and would leak it"
        if clicked and table.foretells(column, clicked):
            return "All but give away the click, so probably outcomes"
    elif _OUTCOME.search(words):
        return "Look like totals of outcomes, which may include clicks after the impression"
    if column.distinct < 2:
        return "Never vary"
    if column.times > 0.9 and not _CODE.search(words):
        return "Dates and times"
    if side == "context" and not _CONTEXT.fullmatch(plain(column.name)):
        return "In the log; add them only if they are known before the item is shown"
    if column.distinct > 0.9 * column.filled and not _is_quantity(column):
        return "Differ in nearly every row, like a title"
    return None
