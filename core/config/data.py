from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from fancycle.core.config.section import Section


class Columns(Section):
    """`[data.columns]`: what your files call each column. `""` says that there is none."""

    user_id: str = Field("user_id", min_length=1, description="The user's id.")
    item_id: str = Field("item_id", min_length=1, description="The item's id.")
    category_id: str = Field(
        "category_id", description="The item's category, in the log or the item table."
    )
    timestamp: str = Field("timestamp", min_length=1, description="When the item was shown.")
    clicked: str = Field(
        "clicked", description="Whether it was clicked or, with `shown`, the list of clicked items."
    )
    click_time: str = Field(
        "click_time", description="When it was clicked; without it, the time it was shown."
    )
    request_id: str = Field(
        "request_id", description="The request; without it, a user's rows with one timestamp."
    )
    position: str = Field("position", description="The item's place on the page.")
    arm: str = Field("arm", description="The A/B arm that served the request.")
    shown: str = Field("", description="The list of shown items, in a log with a row per request.")
    items_key: str = Field("", description="The item table's id, if not named as in the log.")
    users_key: str = Field("", description="The user table's id, if not named as in the log.")


class Headers(Section):
    """`[data.headers]`: column names for text files that have no header line."""

    logs: tuple[str, ...] = Field((), description="The columns of the logs, in order.")
    clicks: tuple[str, ...] = Field((), description="The columns of the click events, in order.")
    items: tuple[str, ...] = Field((), description="The columns of the item table, in order.")
    users: tuple[str, ...] = Field((), description="The columns of the user table, in order.")


class DataConfig(Section):
    """`[data]`: where the logs and tables are, and how to read them."""

    logs: tuple[str, ...] = Field(
        (), description="Impression logs: files, folders or globs, local or on s3:// or gs://."
    )
    clicks: tuple[str, ...] = Field((), description="Click events, if they are logged apart.")
    items: str | None = Field(None, description="The item table.")
    users: str | None = Field(None, description="The user table.")
    timezone: str = Field(
        "UTC", description="The IANA zone of the calendar days, and of times with no offset."
    )
    positives_only: bool = Field(
        False, description="Every row is a click, and negatives are sampled."
    )
    attribution_minutes: int = Field(
        60, ge=1, le=10_080, description="How long after an impression a click event counts."
    )
    max_quarantined: float = Field(
        0.05, ge=0, le=1, description="The share of unusable new rows past which ingest stops."
    )
    encoding: str = Field("utf-8", description="The encoding of text files, such as cp1252.")
    delimiter: str | None = Field(
        None,
        min_length=1,
        max_length=4,
        description="The field separator, if not a comma, semicolon, tab, | or ::.",
    )
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark, for files whose numbers leave it in doubt."
    )
    list_separator: str | None = Field(
        None, min_length=1, description="What parts the categories or items listed in one cell."
    )
    time_unit: Literal["s", "ms", "us", "ns"] | None = Field(
        None, description="The unit of epoch times; by default their size tells."
    )
    time_format: str | None = Field(
        None, description="A strptime format for times that are not ISO, such as %d/%m/%Y %H:%M."
    )
    columns: Columns = Columns()
    headers: Headers = Headers()

    @field_validator("logs", "clicks", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError("not an IANA time zone such as Europe/Berlin") from None
        return name

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError("not a text encoding such as cp1252, utf-16 or gbk") from None
        return name
