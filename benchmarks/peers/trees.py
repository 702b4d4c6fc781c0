"""LightGBM on tables of features: Parquet files in, test scores out.

    .venv-peers/bin/python -m benchmarks.peers.trees TRAIN VALID TEST SCORES.npy

`clicked` is the label and every other column a feature; those named by `--categorical` hold integer
codes. The number of trees is chosen on VALID. With `--refit`, that many are then grown on TRAIN and
VALID together. Prints one line of JSON: the trees, their validation AUC and their seconds.
"""

import argparse
import json
import time
from pathlib import Path

import lightgbm
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

LABEL = "clicked"
_MOST_TREES, _PATIENCE = 2000, 50
_SETTINGS = {
    "objective": "binary",
    "metric": "auc",
    "learning_rate": 0.05,
    "num_leaves": 31,
    "min_data_in_leaf": 100,
    "feature_fraction": 0.8,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 10.0,
    "verbosity": -1,
}


def _matrix(table: pa.Table, names: list[str]) -> np.ndarray:
    return np.column_stack([table[name].cast(pa.float32(), safe=False) for name in names])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "valid", "test", "scores"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--categorical", nargs="*", default=[])
    parser.add_argument("--refit", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--settings", type=json.loads, default={}, help="LightGBM's, as JSON.")
    options = parser.parse_args()
    train, valid, test = map(pq.read_table, (options.train, options.valid, options.test))
    names = [name for name in train.column_names if name != LABEL]
    settings = _SETTINGS | {"seed": options.seed} | options.settings

    def dataset(table: pa.Table, reference: lightgbm.Dataset | None = None) -> lightgbm.Dataset:
        return lightgbm.Dataset(
            _matrix(table, names),
            _matrix(table, [LABEL]).ravel(),
            reference,
            categorical_feature=[names.index(name) for name in options.categorical],
        )

    start, seconds = time.perf_counter(), []
    training = dataset(train)
    booster = lightgbm.train(
        settings,
        training,
        _MOST_TREES,
        [dataset(valid, training)],
        callbacks=[
            lambda _: seconds.append(time.perf_counter() - start),
            lightgbm.early_stopping(_PATIENCE, verbose=False),
        ],
    )
    trees, auc = booster.best_iteration, booster.best_score["valid_0"]["auc"]
    if options.refit:
        booster = lightgbm.train(settings, dataset(pa.concat_tables([train, valid])), trees)
    np.save(options.scores, booster.predict(_matrix(test, names)))
    print(json.dumps({"trees": trees, "valid_auc": auc, "seconds": seconds[trees - 1]}))


if __name__ == "__main__":
    main()
