"""The features of one impression, read from the papers and the docs with plain loops."""

import math
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from tests.features.support import SETTINGS, ZONE

DAY = 86_400_000


def local(time):
    return datetime.fromtimestamp(time / 1000, ZoneInfo(ZONE))


def slot(time):
    moment = local(time)
    return ((moment.month - 1) * 7 + moment.weekday()) * 24 + moment.hour


def _in_window(time, row):
    return row["timestamp"] - SETTINGS["lookback_days"] * DAY <= time < row["timestamp"]


def clicks(rows, row):
    mine = [r for r in rows if r["user_id"] == row["user_id"] and r["clicked"]]
    known = [r for r in mine if _in_window(r["click_time"], row)]
    return sorted(known, key=lambda r: (r["click_time"], r["item_id"]))[-SETTINGS["history"] :]


def exposures(rows, row):
    """(time, category, tab, shown, clicked) for each earlier request and category."""
    groups = {}
    for r in rows:
        if r["user_id"] == row["user_id"] and _in_window(r["timestamp"], row):
            groups.setdefault((r["timestamp"], r["request_id"], r["category_id"]), []).append(r)
    found = []
    for (time, _, category), shown in sorted(groups.items())[-SETTINGS["exposures"] :]:
        clicked = any(r["clicked"] and r["click_time"] < row["timestamp"] for r in shown)
        found.append((time, category, shown[0]["tab"], len(shown), clicked))
    return found


def series(rows, row):
    values = [
        0 if clicked else shown
        for _, category, _, shown, clicked in exposures(rows, row)
        if category == row["category_id"]
    ]
    return np.array(([0] * 32 + values)[-32:])


def counts(rows, row, key):
    today, shown, clicked = local(row["timestamp"]).date(), 0, 0
    for r in rows:
        day = local(r["timestamp"]).date()
        if r[key] == row[key] and 1 <= (today - day).days <= SETTINGS["lookback_days"]:
            shown += 1
            clicked += r["clicked"] and local(r["click_time"]).date() == day
    return shown, clicked


def fatigue_label(rows, row, known_until):
    if row["timestamp"] + 3 * DAY >= known_until:
        return -1
    ahead = [
        r
        for r in rows
        if (r["user_id"], r["category_id"]) == (row["user_id"], row["category_id"])
        and 0 < r["timestamp"] - row["timestamp"] <= 3 * DAY
    ]
    if any(r["clicked"] and r["click_time"] < known_until for r in ahead):
        return 0
    return 1 if len(ahead) >= 4 else -1


def _lift(clicked, shown, prior, prior_clicks=1):
    smoothed = (clicked + prior_clicks) / (shown + prior_clicks / prior)
    return math.log(smoothed / (1 - smoothed)) - math.log(prior / (1 - prior))


def _sums(events, row):
    """(impressions, clicks) before today, and with half-lives of ever, 0.2, 3 and 48 hours."""
    today = local(row["timestamp"]).date()
    weightings = [lambda time: local(time).date() < today] + [
        lambda time, life=life: 0.5 ** ((row["timestamp"] - time) / 3_600_000 / life)
        for life in (math.inf, 0.2, 3, 48)
    ]
    return [
        (sum(weigh(e[0]) * e[3] for e in events), sum(weigh(e[0]) * e[4] for e in events))
        for weigh in weightings
    ]


def _recency(times, row):
    if not times:
        return 0
    return 1 - math.log1p((row["timestamp"] - max(times)) / 1000) / math.log1p(365 * 86_400)


def user_statistics(rows, row, prior):
    """The statistics, and the mood."""
    seen = exposures(rows, row)
    statistics, mood = [_recency([e[0] for e in seen], row)], []
    for events in (seen, [e for e in seen if e[2] == row["tab"]]):
        sums = _sums(events, row)
        lifts = [_lift(clicked, shown, prior) for shown, clicked in sums]
        statistics += [*(math.log10(1 + shown) for shown, _ in sums), lifts[0]]
        mood += [lifts[1] - lifts[0], lifts[2]]
    return statistics, mood


def _hours_ago(events, row):
    return np.array([(row["timestamp"] - event[0]) / 3_600_000 for event in events])


def _offset(age):
    return min(age % 24, -age % 24)


def _latest_clicks(seen, row):
    return sorted(set(_hours_ago([e for e in seen if e[4]], row)))[:3]


def _rhythm(seen, row, prior):
    """The mean wave, three lifts, and the share of clicks near this time of day."""
    old = [e for e in seen if row["timestamp"] - e[0] > 12 * 3_600_000]
    ages, shown, clicked = _hours_ago(old, row), [e[3] for e in old], [e[4] for e in old]
    waves, near = np.cos(2 * np.pi * ages / 24), np.array([_offset(a) < 3 for a in ages], float)
    kernels = [near, np.exp(1.5 * (waves - 1)), np.exp(6 * (waves - 1))]
    return [
        waves @ clicked / (sum(clicked) + 1),
        *(_lift(kernel @ clicked, kernel @ shown, prior) for kernel in kernels),
        near @ clicked / (sum(clicked) + 1),
    ]


def levels(rows, row):
    seen = [e for e in exposures(rows, row) if e[1] == row["category_id"]]
    last_click = max((e[0] for e in seen if e[4]), default=0)
    skips = _sums([e for e in seen if e[0] > last_click], row)[4][0]
    latest = _latest_clicks(seen, row)
    nearest = [min([6, *(_offset(age) for age in latest if 12 < age < span)]) for span in (36, 84)]
    share = _rhythm(seen, row, 0.5)[-1]
    return [math.log10(1 + skips) / 1.2, *(1 - n / 6 for n in nearest), share]


def statistics(rows, row, prior):
    seen = [e for e in exposures(rows, row) if e[1] == row["category_id"]]
    sums = _sums(seen, row)
    last_click = max((e[0] for e in seen if e[4]), default=0)
    skips = _sums([e for e in seen if e[0] > last_click], row)
    past = clicks(rows, row)
    echoes = [
        math.cos(2 * math.pi * a / 24) * math.exp(-a / 120) for a in _latest_clicks(seen, row)
    ]
    found = [
        *(math.log10(1 + shown) for shown, _ in sums),
        *(_lift(sums[i][1], sums[i][0], prior) for i in (0, 4)),
        *(math.log10(1 + skips[i][0]) for i in (1, 4)),
        _recency([e[0] for e in seen], row),
        _recency([e[0] for e in seen if e[4]], row),
        *[*echoes, 0, 0, 0][:3],
        *_rhythm(seen, row, prior)[:-1],
        _recency([r["click_time"] for r in past if r["item_id"] == row["item_id"]], row),
    ]
    for key in ("item_id", "category_id"):
        shown, clicked = counts(rows, row, key)
        found += [math.log10(1 + shown) / 3, _lift(clicked, shown, prior, 4)]
    return found
