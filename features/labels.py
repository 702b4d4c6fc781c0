"""FAN's fatigue label: what the user does with a category over the next three days."""

from fancycle.core.clock import DAY

LOOK_AHEAD = 3 * DAY
UNLABELLED = -1


def label_expression(exposures: int, known_until: int) -> str:
    """SQL over a user's impressions: 0 after a click, 1 after enough skips, else unlabelled.

    Nothing from `known_until` on is read, and a window that reaches it gives no label.
    """
    ahead = f"""OVER (PARTITION BY user_id, category_id ORDER BY timestamp
        RANGE BETWEEN 1 FOLLOWING AND {LOOK_AHEAD} FOLLOWING)"""
    return f"""CASE
        WHEN timestamp + {LOOK_AHEAD} >= {known_until} THEN {UNLABELLED}
        WHEN count(CASE WHEN click_time < {known_until} THEN 1 END) {ahead} > 0 THEN 0
        WHEN count(*) {ahead} >= {exposures} THEN 1
        ELSE {UNLABELLED} END::TINYINT"""
