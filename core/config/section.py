from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """One table of `fancycle.toml`. An unknown key is an error, since it is usually a typo."""

    model_config = ConfigDict(frozen=True, extra="forbid")
