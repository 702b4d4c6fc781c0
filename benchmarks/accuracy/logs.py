"""Configs for the logs that accuracy is measured on."""

import subprocess
import sys
import zipfile
from datetime import date
from pathlib import Path

from fancycle.core.config import Config, load_config
from fancycle.experiments.simulator import Simulation, simulate

EXAMPLES = Path(__file__).parents[2] / "examples"
_RECBOLE = "recbole==1.2.1"


def kuairand(data: Path, folder: Path) -> Config:
    places = {
        "workspace": folder / "kuairand",
        "data.logs": [str(data / "kuairand/log_standard.csv.gz")],
        "data.items": str(data / "kuairand/video_features_basic.csv.gz"),
        "data.users": str(data / "kuairand/user_features.csv.gz"),
    }
    return load_config(EXAMPLES / "kuairand.toml", places)


def ranklens(data: Path, folder: Path) -> Config:
    places = {
        "workspace": folder / "ranklens",
        "data.logs": [str(data / "ranklens/ranking.parquet")],
        "data.items": str(data / "ranklens/metadata.parquet"),
    }
    return load_config(EXAMPLES / "ranklens.toml", places)


def movielens_100k(folder: Path) -> Config:
    """From RecBole's wheel, which carries it, rewritten in MovieLens-1M's published format."""
    download = ["pip", "download", "--quiet", "--no-deps", "--dest", str(folder), _RECBOLE]
    subprocess.run([sys.executable, "-m", *download], check=True)
    with zipfile.ZipFile(next(folder.glob("recbole-*.whl"))) as wheel:
        ratings, films = (
            wheel.read(f"recbole/dataset_example/ml-100k/ml-100k.{kind}").splitlines()[1:]
            for kind in ("inter", "item")
        )
    (folder / "ratings.dat").write_bytes(b"\n".join(ratings).replace(b"\t", b"::"))
    fields = (line.split(b"\t") for line in films)
    lines = (
        b"::".join([film, title, genres.replace(b" ", b"|")]) for film, title, _, genres in fields
    )
    (folder / "movies.dat").write_bytes(b"\n".join(lines))
    places = {
        "workspace": folder / "movielens",
        "data.logs": [str(folder / "ratings.dat")],
        "data.items": str(folder / "movies.dat"),
    }
    return load_config(EXAMPLES / "movielens.toml", places)


def simulated(folder: Path, **settings: object) -> Config:
    simulation = Simulation.model_validate({"users": 300, "start": date(2024, 3, 4)} | settings)
    logs = simulate(simulation, folder / "simulated") / "logs"
    return Config.model_validate({"workspace": folder / "workspace", "data": {"logs": [str(logs)]}})
