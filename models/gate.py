"""The rules that a model must pass on a day that it never trained on."""

import math

import numpy as np

from fancycle.core.config.gate import GateConfig
from fancycle.models import metrics
from fancycle.models.metrics import Interval
from fancycle.models.verdict import Quality, Verdict

_CLEAR_OF_CHANCE = 0.998  # Two-sided, so noise clears the lower bound once in a thousand days.
_NON_INFERIORITY = 0.90  # Two-sided, so its lower end is a one-sided 95% bound.


def judge(
    settings: GateConfig,
    labels: np.ndarray,
    users: np.ndarray,
    scores: np.ndarray,
    champion_scores: np.ndarray | None = None,
    champion_deficit: float = 0,
    *,
    calibrated: bool = True,
) -> Verdict:
    """`calibrated` is false where skips were sampled, since the click rate then means nothing."""
    quality = _measure(labels, scores, users)
    if unfit := _unfit_to_judge(settings, quality, scores):
        return Verdict(quality=quality, refusals=(unfit,))
    refusals = [_floor(settings, metrics.auc_interval(labels, scores, users, _CLEAR_OF_CHANCE))]
    champion, difference, deficit = None, None, 0.0
    if champion_scores is not None:
        champion = _measure(labels, champion_scores, users)
        difference = metrics.paired_difference(
            labels, scores, champion_scores, users, _NON_INFERIORITY
        )
        # Gains pay off earlier losses, but are not banked against later ones.
        deficit = max(0.0, champion_deficit - difference.estimate)
        refusals.append(_inferiority(settings, difference, deficit))
    if calibrated:
        refusals.append(_miscalibration(settings, quality, champion))
    return Verdict(
        quality=quality,
        champion=champion,
        difference=difference,
        deficit=deficit,
        refusals=tuple(filter(None, refusals)),
    )


def _measure(labels: np.ndarray, scores: np.ndarray, users: np.ndarray) -> Quality:
    return Quality(
        impressions=len(labels),
        clicks=int(labels.sum()),
        auc=metrics.auc(labels, scores),
        gauc=metrics.grouped_auc(labels, scores, users),
        log_loss=metrics.log_loss(labels, scores),
        calibration=metrics.calibration(labels, scores),
    )


def _unfit_to_judge(settings: GateConfig, quality: Quality, scores: np.ndarray) -> str | None:
    if broken := int((~np.isfinite(scores)).sum()):
        return (
            f"{broken:,} of its scores are not finite, and none may be. Training diverged: "
            "lower the learning rate, and look for extreme values in numeric features."
        )
    if quality.clicks < settings.min_clicks:
        return (
            f"There are {quality.clicks:,} clicks to judge it by, and gate.min_clicks is "
            f"{settings.min_clicks:,}. Choose a fuller day with --date, or lower gate.min_clicks."
        )
    if quality.clicks == quality.impressions:
        return (
            "Every impression was clicked, so AUC is undefined. "
            "If the log holds only clicks, set data.positives_only."
        )
    return None


def _floor(settings: GateConfig, auc: Interval) -> str | None:
    if auc.estimate < settings.min_auc:
        return (
            f"Its AUC is {auc.estimate:.4f}, and gate.min_auc is {settings.min_auc:g}. Check that "
            "the clicks belong to their rows, then train on more days or name more features."
        )
    if not auc.low > 0.5:
        return (
            f"Its AUC of {auc.estimate:.4f} could be luck: the lower bound is {auc.low:.4f}, and "
            "must exceed 0.5. Gate on a day with more users."
        )
    return None


def _inferiority(settings: GateConfig, difference: Interval, deficit: float) -> str | None:
    loss = -difference.estimate
    if deficit > settings.max_loss and loss > 0:
        in_all = f" ({deficit:.4f} with earlier models' losses)" if deficit > loss else ""
        return (
            f"Its AUC is {loss:.4f} below the champion's{in_all}, and gate.max_loss is "
            f"{settings.max_loss:g}. Undo recent changes to the config or the data, or train "
            "afresh with training.warm_start = false."
        )
    if difference.low < -settings.margin:
        return (
            f"Its AUC may be as much as {-difference.low:.4f} below the champion's, and "
            f"gate.margin is {settings.margin:g}. Gate on a day with more users, or widen "
            "gate.margin."
        )
    return None


def _miscalibration(settings: GateConfig, quality: Quality, champion: Quality | None) -> str | None:
    """On a day that surprises both models, keeping a champion that is further off helps nobody."""
    factor, limit = _factor_off(quality), settings.max_miscalibration
    if factor <= limit or (champion and factor <= _factor_off(champion)):
        return None
    return (
        f"It predicts {quality.calibration:.2f} times the clicks that happened, and "
        f"gate.max_miscalibration allows {1 / limit:.2f} to {limit:g}. Check that the day's "
        "clicks have all arrived, or raise gate.max_miscalibration."
    )


def _factor_off(quality: Quality) -> float:
    ratio = quality.calibration
    return max(ratio, 1 / ratio) if ratio > 0 else math.inf
