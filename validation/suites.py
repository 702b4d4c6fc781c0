"""Great Expectations judges a table with one row of measures for each day."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig

from fancycle.core.errors import FancycleError
from fancycle.validation.checks import Bounds, Check
from fancycle.validation.measures import Measures

EXPECTATION = "expect_column_values_to_be_between"


@dataclass(frozen=True)
class Verdict:
    """The periods whose measure lies outside the blocking bounds, and outside the warning ones."""

    check: Check
    blocked: dict[str, float]
    warned: dict[str, float]


def run_suite(name: str, checks: Sequence[Check], table: Mapping[str, Measures]) -> list[Verdict]:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    columns = [check.column for check in checks]
    frame = pd.DataFrame(list(table.values()), index=list(table), columns=columns, dtype=float)
    expectations = [_expect(check, check.block, "critical") for check in checks]
    expectations += [_expect(check, check.warn, "warning") for check in checks if check.warn]
    outcome = (
        context.data_sources.add_pandas("log")
        .read_dataframe(frame)
        .validate(gx.ExpectationSuite(name, expectations=expectations), result_format="COMPLETE")
    )
    failed = {}
    for result in outcome.results:
        if not result.result:
            raise FancycleError(f"Great Expectations could not run: {result.exception_info}")
        expectation = result.expectation_config
        column = expectation.kwargs["column"]
        periods = result.result["unexpected_index_list"]
        failed[column, expectation.severity.value] = {p: table[p][column] for p in periods}
    return [
        Verdict(check, failed[check.column, "critical"], failed.get((check.column, "warning"), {}))
        for check in checks
    ]


def _expect(check: Check, bounds: Bounds, severity: str) -> object:
    return gx.expectations.ExpectColumnValuesToBeBetween(
        column=check.column, min_value=bounds[0], max_value=bounds[1], severity=severity
    )
