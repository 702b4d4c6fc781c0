"""Times are epoch milliseconds; days are calendar days in the configured zone."""

from datetime import date, datetime, time
from zoneinfo import ZoneInfo

HOUR = 3_600_000
DAY = 24 * HOUR


def start_of(day: date, timezone: str) -> int:
    return int(datetime.combine(day, time(), ZoneInfo(timezone)).timestamp()) * 1000


def day_of(timestamp: int, timezone: str) -> date:
    return datetime.fromtimestamp(timestamp // 1000, ZoneInfo(timezone)).date()
