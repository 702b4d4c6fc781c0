import duckdb
import numpy as np
import pyarrow as pa

from fancycle.core.config.features import FeaturesConfig
from fancycle.features.vocabulary import extend_vocabulary


def extend(folder, day, items, **settings):
    out, parent = folder / str(day), folder / str(day - 1)
    out.mkdir()
    with duckdb.connect() as database:
        database.register(
            "shown", pa.table({"item_id": items, "timestamp": [day * 10**8] * len(items)})
        )
        config = FeaturesConfig(min_count=2, **settings)
        found = extend_vocabulary(database, "shown", "item", config, parent if day else None, out)
    lines = (out / "item.txt").read_bytes().decode().split("\n")[:-1]
    assert found.rows == len(lines)
    return lines[1:], found.moved_rows


def test_known_ids_keep_their_rows_and_rare_ones_get_none(tmp_path):
    assert extend(tmp_path, 0, list("aabbbc")) == (["b", "a"], None)
    assert extend(tmp_path, 1, list("ddddaaaae")) == (["b", "a", "d"], None)


def test_odd_text_is_a_line_of_its_own_or_unknown(tmp_path):
    odd = ['a,"b"', "#c", "tab\there", "ü\\"]
    lines, _ = extend(tmp_path, 0, [*odd, "", "two\nlines", "<unknown>"] * 2)
    assert sorted(lines) == sorted(odd)


def test_a_full_table_evicts_the_ids_unseen_for_longest(tmp_path):
    first, _ = extend(tmp_path, 0, list("abcdefgh") * 2, max_ids=10)
    second, moved = extend(tmp_path, 1, list("ghxyz") * 2, max_ids=10)
    assert len(second) == 7
    assert set("ghxyz") <= set(second)
    expected = [0] + [first.index(item) + 1 if item in first else -1 for item in second]
    assert np.load(moved).tolist() == expected
