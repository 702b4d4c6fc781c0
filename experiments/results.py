"""What a report holds; `Report` is `report.json`. Lifts are fractions, and null where undefined."""

from datetime import date
from typing import Literal

from fancycle.core.config.ab import Metric
from fancycle.core.files import Manifest

Verdict = Literal["ship", "do not ship", "keep running", "invalid"]
Outcome = Literal["better", "worse", "inconclusive"]


class Lift(Manifest):
    """An arm's relative difference from the control."""

    lift: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None


class Comparison(Lift):
    """The inherited fields are the raw lift, valid for one look.

    `daily` stays valid under daily looks. `deciding` is what the verdict uses: with CUPED where
    there are earlier days, and for daily looks except at the horizon.
    """

    arm: str
    metric: Metric
    cuped: Lift | None
    daily: Lift
    deciding: Lift
    holm_p_value: float | None
    outcome: Outcome
    detectable: float | None


class ArmSummary(Manifest):
    users: int
    impressions: int
    clicks: int
    PCTR: float
    IPV: float
    LCEN: float
    LCCN: float
    impressions_per_user: float
    entropy: float


class SampleRatio(Manifest):
    p_value: float
    passed: bool
    users: dict[str, int]
    planned_shares: dict[str, float]


class SliceLift(Lift):
    """A raw lift within one day, one day since first exposure, one segment, or `all`."""

    slice: date | int | str
    arm: str
    metric: str
    users: int


class SkipRate(Manifest):
    """Clicks on a category after `skips` or more unclicked exposures, up to the next bin."""

    arm: str
    skips: int
    impressions: int
    clicks: int


class CategoryShift(Manifest):
    """A category's share of an arm's impressions, beside its share of the control's."""

    arm: str
    category: str
    control_share: float
    share: float

    @property
    def change(self) -> float:
        return self.share - self.control_share


class Diversity(Manifest):
    """The two distributions map each arm to its users by value; entropy is rounded down."""

    lifts: tuple[SliceLift, ...]
    categories_per_user: dict[str, dict[int, int]]
    entropy_per_user: dict[str, dict[float, int]]
    largest_shifts: tuple[CategoryShift, ...]


class Curves(Manifest):
    """`user_share` is below 1 when these come from a sample of users."""

    user_share: float
    by_day: tuple[SliceLift, ...]
    by_days_since_first_exposure: tuple[SliceLift, ...]
    by_skips: tuple[SkipRate, ...]


class Design(Manifest):
    """What was fixed before the comparison. `earlier_days` is how many days served CUPED."""

    control: str
    primary: Metric
    guardrails: tuple[Metric, ...]
    alpha: float
    power: float
    first_day: date
    last_day: date
    timezone: str
    horizon_days: int
    stage: Literal["before horizon", "at horizon", "past horizon"]
    planned_users: int
    earlier_days: int

    @property
    def days(self) -> int:
        return (self.last_day - self.first_day).days + 1


class Report(Manifest):
    verdict: Verdict
    reason: str
    simulated: bool
    notes: tuple[str, ...]
    design: Design
    arms: dict[str, ArmSummary]
    comparisons: tuple[Comparison, ...]
    srm: SampleRatio
    users_in_several_arms: int
    segments: tuple[SliceLift, ...]
    diversity: Diversity
    curves: Curves

    def comparison(self, arm: str, metric: str) -> Comparison:
        return next(c for c in self.comparisons if (c.arm, c.metric) == (arm, metric))
