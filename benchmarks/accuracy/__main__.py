"""Prints the accuracy tables, or those named."""

import argparse
import logging
import tempfile
from pathlib import Path

from fancycle.core.config.training import TrainingConfig
from fancycle.core.progress import logger
from fancycle.core.quiet import load_tensorflow
from fancycle.models.catalogue import MODELS


def main() -> None:
    load_tensorflow()
    from benchmarks.accuracy.tables import TABLES, Job

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=", ".join(TABLES))
    parser.add_argument("--models", default=",".join(MODELS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--max-epochs", type=int, default=TrainingConfig().max_epochs)
    parser.add_argument(
        "--data", type=Path, default=Path("../shared/data"), help="Holds kuairand/ and ranklens/."
    )
    options = parser.parse_args()
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    for name in options.tables:
        print(f"\n## {name}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            models = options.models.split(",")
            TABLES[name](
                Job(options.data.resolve(), Path(folder), models, options.seeds, options.max_epochs)
            )


if __name__ == "__main__":
    main()
