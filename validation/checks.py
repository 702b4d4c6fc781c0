"""What is expected of a day, in one table."""

from dataclasses import dataclass

from fancycle.core.config import Config

Bounds = tuple[float | None, float | None]
_DAMAGED = "The stored log is damaged: delete the workspace's log folder and ingest again."
_DELIVER = "Deliver the rest of the day and run again."


@dataclass(frozen=True)
class Check:
    """A measure outside `block` stops the run; outside `warn` it is reported."""

    column: str
    title: str
    format: str
    block: Bounds
    advice: str
    warn: Bounds | None = None
    overridable: bool = False

    def show(self, value: float) -> str:
        return self.format.format(value)

    def expected(self, bounds: Bounds) -> str:
        low, high = bounds
        if low is None:
            return f"at most {self.show(high)}" if high else "none"
        if high is None:
            return f"at least {self.show(low)}"
        return f"{self.show(low)} to {self.show(high)}"


def contract_checks(config: Config) -> list[Check]:
    limits = config.validation
    checks = [
        Check(
            "rows",
            "Impressions",
            "{:,.0f}",
            (1, None),
            "The day is missing: deliver it, or check --date and data.timezone.",
            overridable=True,
        ),
        Check("null_ids", "Rows with no id or label", "{:,.0f}", (None, 0), _DAMAGED),
        Check("bad_times", "Rows with a time out of range", "{:,.0f}", (None, 0), _DAMAGED),
    ]
    if not config.data.positives_only:
        checks.append(
            Check(
                "click_rate",
                "Click rate",
                "{:.2%}",
                (limits.min_click_rate, limits.max_click_rate),
                "Check data.columns.clicked, and that the clicks were delivered. A log of clicks "
                "alone needs data.positives_only.",
            )
        )
    if config.data.columns.category_id:
        checks.append(
            Check(
                "uncategorised",
                "Impressions with no category",
                "{:.1%}",
                (None, limits.max_uncategorised),
                "Check that the item table is current and spells ids as the log does.",
                warn=(None, limits.max_uncategorised / 4),
            )
        )
    return checks


def drift_checks(config: Config) -> list[Check]:
    limits = config.validation
    factor = limits.max_click_rate_change

    def ratio(column: str, title: str, low: float, high: float, advice: str) -> Check:
        return Check(column, title, "{:.2f}x", (low, high), advice, (low**0.5, high**0.5), True)

    def share(column: str, title: str, limit: float, advice: str) -> Check:
        return Check(column, title, "{:.0%}", (None, limit), advice, (None, limit / 2), True)

    ids = "Check whether the format of the ids has changed."
    return [
        share(
            "silent",
            "Usual traffic in hours that are silent",
            limits.max_silent,
            f"The day looks partial. {_DELIVER}",
        ),
        ratio(
            "volume",
            "Volume against usual",
            limits.min_volume,
            limits.max_volume,
            "Check for a partial delivery, or for traffic that does not belong.",
        ),
        ratio(
            "click_rate_change",
            "Click rate against usual",
            1 / factor,
            factor,
            "Check for late clicks, bots or a change in logging.",
        ),
        share("unknown_users", "Known users turned unknown", limits.max_unknown_ids, ids),
        share("unknown_items", "Known items turned unknown", limits.max_unknown_ids, ids),
        share(
            "category_shift",
            "Shift in the category mix",
            limits.max_category_shift,
            "Check whether categories were renamed, or a source is missing.",
        ),
    ]
