"""Replay a logged day through Rank and Record, and compare with the offline scores.

    python -m benchmarks.replay --config fancycle.toml [--date D] [--redis URL] [--remote]

It works on a copy of the workspace's log and models, so the workspace stays as it is.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import date, timedelta
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.parquet as pq
from pydantic import SecretStr

from fancycle.core.config import Config, load_config
from fancycle.core.quiet import load_tensorflow
from fancycle.core.sql import connect, literal
from fancycle.core.workspace import Workspace
from fancycle.features.catalogue import latest_catalogue
from fancycle.features.split import day_part
from fancycle.ingest.ingest import ingest
from fancycle.ingest.log import Log
from fancycle.serving.client import RankerClient, Ranking
from fancycle.serving.registry import live
from fancycle.serving.service import running
from fancycle.serving.state import publish_state

Scores = dict[tuple[str, int, str, str], float]
_request = itemgetter("user_id", "timestamp", "request_id")


class Difference(NamedTuple):
    impressions: int
    largest: float


def offline_scores(config: Config, log: Log, day: date, model: Path, out: Path) -> Scores:
    """What `fancycle score` writes."""
    from fancycle.serving.scoring import score_part

    score_part(model, config, log, day_part(log, day), out)
    return {(*_request(r), r["item_id"]): r["score"] for r in pq.read_table(out).to_pylist()}


def replay(client: RankerClient, config: Config, log: Log, day: date, every: int = 1) -> Scores:
    """Rank and record the requests of one user in `every`, in order of time.

    The server must hold the state of the day before. A late click is a second Record, sent
    when its time comes.
    """
    context = {a.name: a.column for a in log.attributes if a.side == "context"}
    scores: Scores = {}
    late: list[tuple[int, str, Ranking]] = []
    for (user, timestamp, request_id), group in groupby(_rows(config, log, day, every), _request):
        for when, item, earlier in [click for click in late if click[0] < timestamp]:
            client.record(earlier, [], [item], {item: when})
        late = [click for click in late if click[0] >= timestamp]
        rows = list(group)
        shown = [row["item_id"] for row in rows]
        ranking = client.rank(
            user,
            shown,
            {name: rows[0][column] for name, column in context.items()},
            timestamp,
            {row["item_id"]: row["category_id"] for row in rows if row["new"]},
        )
        assert not ranking.fallback, ranking.fallback_reason
        scores |= {(user, timestamp, request_id, i.item_id): i.score for i in ranking.items}
        # Requests with equal timestamps are ordered by their ids, so the log's id is kept.
        ranking = Ranking(**vars(ranking) | {"request_id": request_id})
        client.record(ranking, shown, [r["item_id"] for r in rows if r["click_time"] == timestamp])
        late += [
            (row["click_time"], row["item_id"], ranking)
            for row in rows
            if (row["click_time"] or 0) > timestamp
        ]
    return scores


def difference(online: Scores, offline: Scores) -> Difference:
    return Difference(len(online), max(abs(online[key] - offline[key]) for key in online))


def _rows(config: Config, log: Log, day: date, every: int) -> list[dict[str, Any]]:
    workspace = Workspace.open(config.workspace)
    catalogue = latest_catalogue(workspace)
    assert catalogue and catalogue.day < day
    items = literal(workspace / catalogue.path / "items.parquet")
    with connect(workspace) as database:
        rows = database.sql(f"""
            SELECT *, item_id NOT IN (SELECT item_id FROM {items}) AS new
            FROM {log.impressions(workspace, log.between(day, day))}
            WHERE hash(user_id) % {every} = 0
            ORDER BY timestamp, user_id, request_id, position, item_id""")
        return rows.to_arrow_table().to_pylist()


@contextmanager
def ranker(config: Config, remote: bool) -> Iterator[RankerClient]:
    """With `remote`, a second server stands in for TF Serving."""
    with ExitStack() as stack:
        if remote:
            address = stack.enter_context(running(config)).address
            settings = {"tf_serving": address, "tf_serving_timeout_seconds": 60}
            config = config.model_copy(
                update={"serving": config.serving.model_copy(update=settings)}
            )
        yield stack.enter_context(RankerClient(stack.enter_context(running(config)).address, 60))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--workspace", type=Path)
    parser.add_argument("--date", type=date.fromisoformat, help="default: the log's last day")
    parser.add_argument("--redis", type=SecretStr, help="the URL of an empty, spare database")
    parser.add_argument("--remote", action="store_true", help="score through Predict")
    parser.add_argument("--every", type=int, default=1, help="replay one user in this many")
    flags = parser.parse_args()
    load_tensorflow()
    source = load_config(flags.config, {"workspace": flags.workspace})
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("log", "serving"):
            shutil.copytree(source.workspace / name, Path(scratch, name))
        config = Config.model_validate(
            {"workspace": scratch, "features": source.features, "serving": {"redis": flags.redis}}
        )
        log, version = ingest(config), live(Workspace.open(config.workspace), None)
        assert version, "Push a model first, with `fancycle run`."
        day = flags.date or log.days[-1].day
        offline = offline_scores(config, log, day, version.path, Path(scratch, "scores.parquet"))
        publish_state(config, ingest(config, day - timedelta(1)), day - timedelta(1))
        with ranker(config, flags.remote) as client:
            start = time.perf_counter()
            found = difference(replay(client, config, log, day, flags.every), offline)
            seconds = time.perf_counter() - start
    print("| Model | Day | Store | Scoring | Impressions | Largest difference | Seconds |")
    print("|---|---|---|---|---|---|---|")
    print(
        f"| {version.model} | {day} | {'Redis' if flags.redis else 'embedded'} "
        f"| {'remote' if flags.remote else 'embedded'} | {found.impressions:,} of {len(offline):,} "
        f"| {found.largest:.1e} | {seconds:.0f} |"
    )


if __name__ == "__main__":
    main()
