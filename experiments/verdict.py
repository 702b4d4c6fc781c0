"""The decision, and its reason in plain words."""

from collections.abc import Mapping, Sequence

from fancycle.experiments import wording
from fancycle.experiments.results import ArmSummary, Comparison, Design, SampleRatio, Verdict

MIN_USERS = 30  # In each arm; the tests are asymptotic.
MAX_SHARE_IN_SEVERAL_ARMS = 0.01


def decide(
    design: Design,
    arms: Mapping[str, ArmSummary],
    comparisons: Sequence[Comparison],
    srm: SampleRatio,
    in_several_arms: int,
) -> tuple[Verdict, str]:
    if fault := _fault(arms, srm, in_several_arms):
        return "invalid", fault
    primaries = [c for c in comparisons if c.metric == design.primary]
    primaries.sort(key=lambda primary: -(primary.deciding.lift or 0))
    judged = [_judge(primary, comparisons, arms, design) for primary in primaries]
    preference: list[Verdict] = ["ship", "keep running", "do not ship"]
    judged.sort(key=lambda pair: preference.index(pair[0]))
    verdict, reasons = judged[0][0], [reason for _, reason in judged]
    if verdict == "keep running":
        reasons.append(f"This is day {design.days} of {design.horizon_days}.")
    return verdict, " ".join(reasons)


def _fault(arms: Mapping[str, ArmSummary], srm: SampleRatio, in_several_arms: int) -> str | None:
    share = in_several_arms / (in_several_arms + sum(arm.users for arm in arms.values()))
    if share > MAX_SHARE_IN_SEVERAL_ARMS:
        return (
            f"Users seen in more than one arm: {in_several_arms:,} ({share:.1%}; the limit is "
            f"{MAX_SHARE_IN_SEVERAL_ARMS:.0%}). Assign arms by user id. If the salt or the weights "
            "changed, or the log holds an older experiment, set --start to a later day."
        )
    if not srm.passed:
        total = sum(srm.users.values())
        split = "; ".join(
            f"{arm} has {users / total:.1%} of users, planned {srm.planned_shares.get(arm, 0):.1%}"
            for arm, users in srm.users.items()
        )
        return (
            f"Sample ratio mismatch (p = {srm.p_value:.1g}): {split}. The arms' users may not be "
            "alike, so no lift can be trusted. Find where users are lost or misassigned, or, if "
            "this split was meant, give it with --weight or in [ab.arms]."
        )
    for name, arm in arms.items():
        if not arm.clicks:
            return (
                f"{name} has no clicks in {arm.impressions:,} impressions. "
                "Check that its clicks are logged."
            )
    return None


def _judge(
    primary: Comparison,
    comparisons: Sequence[Comparison],
    arms: Mapping[str, ArmSummary],
    design: Design,
) -> tuple[Verdict, str]:
    """One arm's verdict."""
    name = primary.arm
    undecided: Verdict = "keep running" if design.stage == "before horizon" else "do not ship"
    if min(arms[name].users, arms[design.control].users) < MIN_USERS:
        return undecided, (
            f"{name} is inconclusive: a verdict needs {MIN_USERS} users in it and in the control."
        )
    watched = (design.primary, *design.guardrails)
    harms = [
        c for c in comparisons if (c.arm, c.outcome) == (name, "worse") and c.metric in watched
    ]
    if harms:
        gain = f"raises {_change(primary)} but " if primary.outcome == "better" else ""
        return "do not ship", f"{name} {gain}lowers {' and '.join(map(_change, harms))}."
    if primary.outcome == "better":
        return "ship", f"{name} raises {_change(primary)}, and no guardrail clearly fell."
    moved = f"{wording.percent(primary.deciding.lift)} ({wording.interval(primary.deciding)})"
    return undecided, (
        f"{name} is inconclusive: {design.primary} moved by {moved}, and the detectable lift "
        f"with these users is {wording.size(primary.detectable)}."
    )


def _change(comparison: Comparison) -> str:
    lift = comparison.deciding
    return f"{comparison.metric} by {wording.size(abs(lift.lift or 0))} ({wording.interval(lift)})"
