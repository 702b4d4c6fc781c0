"""`models.config`: the registry as TF Serving's text-format `ModelServerConfig`."""

import json
from pathlib import PurePosixPath

from fancycle.serving.registry import FOLDER, Model, Registry, Version


def render(registry: Registry, loading: Version | None = None) -> str:
    """`loading` is listed without a label, since a label may only move to a loaded version."""
    blocks = []
    for name, model in sorted(registry.models.items()):
        versions = model.loaded
        if loading and loading.model == name:
            versions |= {loading.version}
        if versions:
            base_path = PurePosixPath(registry.mounted_at, FOLDER, name)
            blocks.append(_block(name, base_path, model, versions))
    return "model_config_list {\n" + "".join(blocks) + "}\n"


def _block(name: str, base_path: PurePosixPath, model: Model, versions: set[int]) -> str:
    listed = " ".join(f"versions: {number}" for number in sorted(versions))
    labels = {"stable": model.stable, "canary": model.canary}
    lines = [
        f"name: {_quoted(name)}",
        f"base_path: {_quoted(str(base_path))}",
        'model_platform: "tensorflow"',
        f"model_version_policy {{ specific {{ {listed} }} }}",
        *(
            f'version_labels {{ key: "{label}" value: {number} }}'
            for label, number in labels.items()
            if number is not None
        ),
    ]
    return "  config {\n" + "".join(f"    {line}\n" for line in lines) + "  }\n"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # Text format reads JSON's escapes.
