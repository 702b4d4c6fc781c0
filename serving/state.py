"""What the Ranker needs beside a model, and how the daily run hands it over."""

from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import date

from fancycle.core.config import Config
from fancycle.core.config.features import FeaturesConfig
from fancycle.core.files import staged_file
from fancycle.core.sql import connect, literal
from fancycle.core.workspace import Workspace
from fancycle.features.catalogue import latest_catalogue, publish_catalogue
from fancycle.ingest.ingest import ingest
from fancycle.ingest.log import Log
from fancycle.serving.model_info import ModelInfo
from fancycle.serving.registry import Registry
from fancycle.serving.store import loading
from fancycle.serving.store.histories import Histories
from fancycle.serving.store.timeline import Caps


def publish_state(config: Config, log: Log, day: date) -> None:
    """Publish the catalogue and load users' histories, both as of the end of `day`."""
    workspace = Workspace.open(config.workspace)
    caps = Caps.covering(*feature_settings(config, Registry.read(workspace)))
    with closing(Histories(workspace, config.serving.redis)) as histories:
        for _ in loading.load(histories, workspace, log, day, caps):
            pass
    publish_catalogue(config, log, day)


def restore_histories(config: Config, histories: Histories, caps: Caps) -> Iterator[None]:
    """Fill a store that has lost its data, or that the daily run missed. Pauses at each write."""
    workspace = Workspace.open(config.workspace)
    catalogue = latest_catalogue(workspace)
    if catalogue and not loading.is_loaded(histories, catalogue.day):
        no_files = config.data.model_copy(
            update={"logs": (), "clicks": (), "items": None, "users": None}
        )
        log = ingest(config.model_copy(update={"data": no_files}), catalogue.day)
        yield from loading.load(histories, workspace, log, catalogue.day, caps)


def erase_user(config: Config, user_id: str) -> None:
    """Drop the user's history and attributes. `ingest.erasure.erase_user` must come first: it
    cleans the Ranker's log, and keeps them from being stored again.
    """
    workspace, user_id = Workspace.open(config.workspace), user_id.strip()
    # The file may be left from before Redis was configured.
    for url in {None, config.serving.redis}:
        with closing(Histories(workspace, url)) as histories:
            histories.erase(user_id)
    with connect(workspace) as database:
        for file in workspace.root.glob("catalogue/[0-9]*/users.parquet"):
            others = f"FROM {literal(file)} WHERE user_id <> ?"
            with staged_file(file) as staging:
                database.execute(f"COPY ({others}) TO {literal(staging)}", [user_id])


def feature_settings(config: Config, registry: Registry) -> list[FeaturesConfig]:
    """Those of the config and of every version that may be serving."""
    settings = [config.features]
    for model in registry.models.values():
        for number in model.loaded:
            with suppress(OSError, ValueError):  # A damaged version serves nobody.
                settings.append(ModelInfo.of(model.versions[number].path).features)
    return settings
