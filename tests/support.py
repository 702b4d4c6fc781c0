"""Small logs and configs that several tests share."""

from datetime import date

from fancycle.core.config import Config
from fancycle.experiments.simulator import Simulation, simulate

TINY = {"users": 120, "items": 120, "categories": 8, "days": 8, "start": date(2024, 3, 4)}


def tiny_config(folder, model="fan", **simulation):
    """A config over a simulated log of about 35,000 impressions, written into `folder`."""
    out = simulate(Simulation(**TINY | simulation), folder / "simulated")
    return Config.model_validate(
        {
            "workspace": folder / "workspace",
            "data": {"logs": [str(out / "logs")]},
            "training": {"model": model, "max_epochs": 4},
        }
    )
