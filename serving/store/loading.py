"""Filling the history store from the canonical log, and from the Ranker's own."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from itertools import repeat

from fancycle.core.clock import start_of
from fancycle.core.files import digest
from fancycle.core.sql import connect
from fancycle.core.workspace import Workspace
from fancycle.features.history import NEVER
from fancycle.ingest.log import Day, Log
from fancycle.serving.ranker import journal
from fancycle.serving.store.histories import Histories
from fancycle.serving.store.timeline import Caps, Impression

# Small enough that a Record never waits long for the load's write.
_USERS_AT_ONCE = 200
_ROWS_AT_ONCE = 5000

Rows = Iterable[tuple[str, Impression]]


def is_loaded(histories: Histories, day: date) -> bool:
    return histories.has_mark(str(day))


def load(
    histories: Histories, workspace: Workspace, log: Log, day: date, caps: Caps
) -> Iterator[None]:
    """Merge in the days up to `day` that the store lacks, pausing after each write.

    Nothing is replaced, so events recorded since stay. A store that is new, or has lost its
    data, also gets those back from the Ranker's log.
    """
    histories.sweep()
    window = log.with_events_between(day - timedelta(caps.days + 1), day)
    marks = {each: digest(each.path, caps) for each in window}
    if missing := [each for each in window if not histories.has_mark(marks[each])]:
        yield from _add(histories, _logged(workspace, log, missing), caps)
    if not histories.has_mark("recorded"):
        recorded = journal.read(workspace, log.attributes, since=start_of(day, log.timezone))
        yield from _add(histories, recorded, caps)
    for name in (*(marks[each] for each in missing), "recorded", str(day)):
        histories.mark(name, caps)


def _add(histories: Histories, rows: Rows, caps: Caps) -> Iterator[None]:
    users: defaultdict[str, list[Impression]] = defaultdict(list)
    for count, (user, impression) in enumerate(rows, 1):
        users[user].append(impression)
        if len(users) == _USERS_AT_ONCE or count % _ROWS_AT_ONCE == 0:
            histories.add(users, caps)
            users.clear()
            yield
    histories.add(users, caps)


def _logged(workspace: Workspace, log: Log, days: list[Day]) -> Rows:
    columns = [a.column for a in log.attributes if a.side == "context" and not a.numeric]
    query = f"""
        SELECT user_id, timestamp, request_id, category_id, item_id, coalesce(click_time, {NEVER}),
            {", ".join(columns)}
        FROM {log.impressions(workspace, days)} ORDER BY user_id, timestamp"""
    with connect(workspace, memory="1GB") as database:
        for batch in database.sql(query).to_arrow_reader(_ROWS_AT_ONCE):
            users, *values = (column.to_pylist() for column in batch.columns)
            named = zip(*values[5:], strict=True) if columns else repeat((), len(users))
            contexts = [dict(zip(columns, row, strict=True)) for row in named]
            yield from zip(users, map(Impression, *values[:5], contexts), strict=True)
