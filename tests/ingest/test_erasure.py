import json

import pyarrow.parquet as pq

from fancycle.core.workspace import Workspace
from fancycle.ingest.erasure import erase_user, is_erased
from fancycle.ingest.ingest import ingest
from tests.ingest.support import DAY, configure, day_of_rows, row, select, write_csv

USER = "o'gone"


def traces(config):
    def content(file):
        is_parquet = file.suffix == ".parquet"
        return str(pq.read_table(file).to_pylist()) if is_parquet else file.read_text()

    return [
        file for file in config.workspace.rglob("*") if file.is_file() and "gone" in content(file)
    ]


def test_an_erased_user_leaves_no_trace_and_stays_out(tmp_path):
    own = [
        row(USER, at=5),
        row(USER, at=2 * DAY),
        row(USER, clicked="?"),
        row("other", clicked="?"),
    ]
    write_csv(tmp_path / "logs/a.csv", own + day_of_rows(0) + day_of_rows(1))
    write_csv(tmp_path / "clicks/a.csv", [row(USER, at=9)])
    write_csv(tmp_path / "users.csv", [{"user_id": user, "tier": "gold"} for user in (USER, "u1")])
    config = configure(tmp_path, features={"user": ["tier"]}, users="users.csv", clicks="clicks")
    recorded = config.workspace / "recorded/ranker.jsonl"
    recorded.parent.mkdir(parents=True)
    with recorded.open("a", buffering=1) as ranker:
        ranker.writelines(json.dumps(row(user, at=7)) + "\n" for user in (USER, "kept"))
        ingest(config)
        write_csv(tmp_path / "logs/late.csv", [row("late")])  # Leaves a superseded day behind.
        before = select(config, "user_id, * EXCLUDE (user_id)")
        assert len(traces(config)) >= 7

        assert erase_user(config, USER) == 3
        assert traces(config) == []
        assert select(config, "user_id, * EXCLUDE (user_id)") == [r for r in before if r[0] != USER]
        ranker.write(json.dumps(row("next", at=8)) + "\n")

    write_csv(tmp_path / "logs/b.csv", own[:3] + day_of_rows(3))
    write_csv(tmp_path / "users.csv", [{"user_id": user, "tier": "lead"} for user in (USER, "u1")])
    assert {"kept", "next"} < {user for (user,) in select(config, "user_id")}
    assert traces(config) == []
    assert erase_user(config, USER) == 0
    workspace = Workspace.open(config.workspace)
    assert is_erased(workspace, USER)
    assert not is_erased(workspace, "kept")
