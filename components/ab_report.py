"""Step: the A/B report as of the run's day."""

from kfp import dsl

from fancycle.components.ingest import Ingested
from fancycle.components.step import Run


def report_experiment(run: Run, ingested: Ingested) -> None:
    from fancycle.experiments.report import write_report

    record, folder = run.record, f"reports/ab/{ingested.day}"
    report = write_report(run.config, ingested.log, run.workspace / folder)
    record.reports["ab"] = f"{folder}/report.html"
    record.outcome, record.message = "reported", f"{report.verdict.capitalize()}. {report.reason}"


def ab_report(
    settings: str, run_id: str, log: dsl.Input[dsl.Dataset], report: dsl.Output[dsl.HTML]
) -> None:
    from pathlib import Path

    from fancycle.components.ab_report import report_experiment
    from fancycle.components.ingest import Ingested
    from fancycle.components.step import step

    with step("ab-report", settings, run_id) as run:
        report_experiment(run, Ingested.read(Path(log.path)))
        run.publish("ab", report.path)
