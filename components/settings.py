"""The config as steps receive it: JSON without secrets, which travel in the environment."""

import json
import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from pydantic import SecretStr
from pydantic_core import to_json

from fancycle.core.config import Config
from fancycle.core.errors import InputError

_MARK = "$secret"
# A URL with a password or a signature, or a command-line option that names a credential.
_CREDENTIAL = re.compile(r"://[^/\s]*@|://\S*\?\S*=|^--\S*(secret|password|token|key)\S*=", re.I)
_OPEN_REDIS = re.compile(r"rediss?://[^@?]*")  # Without a password, it is only an address.


class Settings(NamedTuple):
    """`text` is safe to publish. `secrets` maps environment variables to what it leaves out."""

    text: str
    secrets: dict[str, str]


def pack(config: Config, *, with_defaults: bool = False) -> Settings:
    secrets: dict[str, str] = {}

    def hide(value: object, name: str) -> object:
        if isinstance(value, Mapping):
            return {key: hide(inner, f"{name}_{key}") for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return [hide(inner, f"{name}_{index}") for index, inner in enumerate(value)]
        if isinstance(value, SecretStr) and _OPEN_REDIS.fullmatch(value.get_secret_value()):
            return value.get_secret_value()
        if isinstance(value, SecretStr) or (isinstance(value, str) and _CREDENTIAL.search(value)):
            variable = re.sub(r"\W", "_", name, flags=re.ASCII).upper()
            secrets[variable] = value if isinstance(value, str) else value.get_secret_value()
            return {_MARK: variable}
        return value

    values = hide(config.model_dump(exclude_unset=not with_defaults, by_alias=True), "FANCYCLE")
    return Settings(to_json(values).decode(), secrets)


def unpack(text: str) -> Config:
    return Config.model_validate(json.loads(text, object_hook=_reveal))


def _reveal(table: dict[str, object]) -> object:
    if _MARK not in table:
        return table
    variable = str(table[_MARK])
    if variable not in os.environ:
        raise InputError(
            f"{variable} is not set. Add that key to the Secret that kubeflow.secret names."
        )
    return os.environ[variable]
