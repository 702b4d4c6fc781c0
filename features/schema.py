"""The raw inputs of a request: what the transform reads and the served model takes."""

from typing import Literal, NamedTuple

from fancycle.core.config.features import FeaturesConfig
from fancycle.features import statistics

Group = Literal["request", "clicks", "exposures", "candidates"]


class RawInput(NamedTuple):
    group: Group
    dtype: Literal["string", "int64", "float32"]


PADDING_MARK = {"clicks": "click_item_id", "exposures": "exposure_shown", "candidates": "item_id"}
"""In each list, the column that is "" or 0 where an entry is padding."""


def raw_inputs(settings: FeaturesConfig) -> dict[str, RawInput]:
    """Inputs of the group "request" are `[B]`; the others `[B, width]`, one width a group."""
    inputs = {
        "user_id": RawInput("request", "string"),
        "timestamp": RawInput("request", "int64"),
        "click_item_id": RawInput("clicks", "string"),
        "click_category_id": RawInput("clicks", "string"),
        "click_time": RawInput("clicks", "int64"),
        "exposure_category_id": RawInput("exposures", "string"),
        "exposure_surface": RawInput("exposures", "string"),
        "exposure_time": RawInput("exposures", "int64"),
        "exposure_shown": RawInput("exposures", "int64"),
        "exposure_clicked": RawInput("exposures", "int64"),
        "item_id": RawInput("candidates", "string"),
        "category_id": RawInput("candidates", "string"),
    }
    inputs |= dict.fromkeys(statistics.COLUMNS, RawInput("candidates", "float32"))
    for attribute in settings.attributes:
        inputs[attribute.column] = RawInput(
            "candidates" if attribute.side == "item" else "request",
            "float32" if attribute.numeric else "string",
        )
    return inputs
