"""Tables, logs with a row per request, logs of positives, and the example configs."""

from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fancycle.core.config import load_config
from fancycle.core.errors import InputError
from fancycle.core.workspace import Workspace
from fancycle.ingest.ingest import ingest
from fancycle.ingest.summary import summarise
from tests.ingest.support import DAY, MARCH, configure, row, select, write_csv

EXAMPLES = Path(__file__).parents[2] / "examples"
SLATES = {"shown": "shown", "clicked": "liked", "category_id": ""}


def example(name, workspace, folder, **files):
    paths = {f"data.{key}": str(folder / file) for key, file in files.items()}
    return load_config(EXAMPLES / f"{name}.toml", paths | {"workspace": workspace})


def counts(config):
    found = summarise(Workspace.open(config.workspace), ingest(config))
    return found.rows, found.clicks, found.users, found.requests, len(found.days), found.quarantined


def test_kuairand(tmp_path, real_data):
    config = example(
        "kuairand",
        tmp_path,
        real_data / "kuairand",
        logs="log_standard.csv.gz",
        items="video_features_basic.csv.gz",
        users="user_features.csv.gz",
    )
    assert counts(config) == (193_695, 87_020, 24_718, 192_217, 13, 0)
    last = ingest(config).days[-1]
    assert (last.day, last.rows) == (date(2022, 5, 6), 13_566)
    assert select(config, table="item_table")[0] == ("0", "39", "7349781", 87433.0)


def test_ranklens(tmp_path, real_data):
    folder = real_data / "ranklens"
    config = example("ranklens", tmp_path, folder, logs="ranking.parquet", items="metadata.parquet")
    assert counts(config) == (235_200, 46_125, 2_145, 9_800, 1, 0)
    assert ("3", "romance") in select(config, table="item_table")


def test_files_in_the_form_of_movielens(tmp_path):
    (tmp_path / "ratings.dat").write_text("1::20::5::978300760\n2::10::1::956703932\n")
    movies = '10::"Été": A Tale, The (1999)::Drama|War\n20::Two (2000)::Children\'s\n'
    (tmp_path / "movies.dat").write_bytes(movies.encode("latin-1"))
    config = example("movielens", tmp_path / "w", tmp_path, logs="ratings.dat", items="movies.dat")
    assert select(config, "user_id, item_id, category_id, timestamp, clicked") == [
        ("1", "20", "Children's", 978_300_760_000, True),
        ("2", "10", "Drama", 956_703_932_000, True),
    ]


@pytest.mark.parametrize(
    "shown, liked, separator",
    [
        ("07|7|x", "7", "|"),
        ("['07', '7', 'x']", "['7']", None),
        ('["07","7","x"]', "[0,1,0]", None),
        (["07", "7", "x"], ["7"], None),
        (["07", "7", "x"], [False, True, False], None),
    ],
)
def test_a_row_per_request(tmp_path, shown, liked, separator):
    first = {"user_id": "u", "timestamp": MARCH, "shown": shown, "liked": liked}
    rows = [first, first | {"user_id": "v", "liked": None}]
    if isinstance(shown, list):
        pq.write_table(pa.Table.from_pylist(rows), tmp_path / "log")
    else:
        write_csv(tmp_path / "log", rows)
    config = configure(tmp_path, "log", columns=SLATES, list_separator=separator)
    assert select(config, "user_id, position, item_id, clicked") == [
        (user, position, item, (user, item) == ("u", "7"))
        for user in "uv"
        for position, item in enumerate(["07", "7", "x"])
    ]


def test_a_list_of_categories_goes_with_the_list_of_items(tmp_path):
    rows = [{"user_id": "u", "timestamp": MARCH, "shown": "a b", "liked": "", "kinds": "x y"}]
    write_csv(tmp_path / "log", rows)
    config = configure(
        tmp_path, "log", columns=SLATES | {"category_id": "kinds"}, list_separator=" "
    )
    assert select(config, "item_id, category_id") == [("a", "x"), ("b", "y")]


@pytest.mark.parametrize(
    "shown, liked, message",
    [("a|b", "a", "data.list_separator"), ("[a,b]", "[c]", "not in shown")],
)
def test_doubtful_lists(tmp_path, shown, liked, message):
    rows = [{"user_id": "u", "timestamp": MARCH, "shown": shown, "liked": liked}]
    write_csv(tmp_path / "log", rows)
    with pytest.raises(InputError, match=message):
        ingest(configure(tmp_path, "log", columns=SLATES))


def test_the_log_outranks_the_tables_and_only_named_columns_are_kept(tmp_path):
    rows = [
        row("u", "a", 0, category_id="old", dwell=5),
        row("u", "a", DAY, category_id="new", dwell=5),
        row("v", "b", 0, category_id="", dwell=5),
        row("v", "z", 0, category_id="", dwell=5),
    ]
    write_csv(tmp_path / "logs/a.csv", rows)
    items = [{"item_id": item, "category_id": "table", "price": 2, "sales": 9} for item in "abc"]
    write_csv(tmp_path / "items.csv", items)
    write_csv(tmp_path / "users.csv", [{"user_id": "u", "tier": "gold"}])
    features = {"user": ["tier"], "item": ["price"], "numeric": ["price"]}
    config = configure(tmp_path, features=features, items="items.csv", users="users.csv")
    others = "* EXCLUDE (day, request_id, timestamp, clicked, click_time, position, arm)"
    assert select(config, others) == [
        ("u", "a", "gold", "new", 2),
        ("u", "a", "gold", "old", 2),
        ("v", "b", "", "table", 2),
        ("v", "z", "", "", None),
    ]
    assert select(config, table="item_table") == [
        ("a", "new", 2),
        ("b", "table", 2),
        ("c", "table", 2),
        ("z", "", None),
    ]
    assert select(config, table="user_table") == [("u", "gold"), ("v", "")]


def test_a_new_table_updates_items_and_forgets_none(tmp_path):
    write_csv(tmp_path / "logs/a.csv", [row(item=item, category_id="") for item in "ab"])
    config = configure(tmp_path, items="items.csv")
    write_csv(tmp_path / "items.csv", [{"item_id": item, "category_id": "old"} for item in "ab"])
    before = ingest(config)
    write_csv(tmp_path / "items.csv", [{"item_id": "a", "category_id": "new"}])
    after = ingest(config)
    assert select(config, "item_id, category_id") == [("a", "new"), ("b", "old")]
    assert (after.days, after.rows_read) == (before.days, 0)
    assert after.items != before.items


def test_an_item_with_two_different_rows(tmp_path):
    write_csv(tmp_path / "logs/a.csv", [row()])
    write_csv(tmp_path / "items.csv", [{"item_id": "i", "category_id": c} for c in "xxy"])
    with pytest.raises(InputError, match=r"1 of 2 rows.*items\.csv, the id is repeated"):
        ingest(configure(tmp_path, items="items.csv"))
    assert len(select(configure(tmp_path, items="items.csv", max_quarantined=0.5))) == 1
