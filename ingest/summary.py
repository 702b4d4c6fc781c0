"""The counts that `fancycle ingest` prints."""

from datetime import date

from fancycle.core.files import Manifest
from fancycle.core.sql import connect
from fancycle.core.workspace import Workspace
from fancycle.ingest.log import Log


class Summary(Manifest):
    """`rows` counts impressions, after copies have merged."""

    rows: int
    users: int
    requests: int
    clicks: int
    days: tuple[date, ...]
    quarantined: int


def summarise(workspace: Workspace, log: Log) -> Summary:
    impressions = log.impressions(workspace, log.days)
    with connect(workspace, memory="1GB") as connection:
        users, requests = (
            connection.execute(
                f"SELECT count(*) FROM (SELECT DISTINCT {key} FROM {impressions})"
            ).fetchall()[0][0]
            for key in ("user_id", "user_id, timestamp, request_id")
        )
    return Summary(
        rows=sum(day.rows for day in log.days),
        users=users,
        requests=requests,
        clicks=sum(day.clicks for day in log.days),
        days=tuple(day.day for day in log.days),
        quarantined=log.quarantined,
    )
