"""The pipelines. `fancycle run` and a cluster execute the same graphs."""

from kfp import dsl

from fancycle.components.ab_report import ab_report
from fancycle.components.finish import finish
from fancycle.components.gate import gate, stop_if_refused
from fancycle.components.ingest import ingest
from fancycle.components.plan import plan
from fancycle.components.push import push
from fancycle.components.state import publish_state
from fancycle.components.train import train
from fancycle.components.transform import transform
from fancycle.components.validate import stop_if_invalid, validate
from fancycle.pipelines.tasks import Tasks


def daily_pipeline(tasks: Tasks) -> dsl.base_component.BaseComponent:
    @dsl.pipeline(name="fancycle-daily")
    def daily(date: str = "", override: str = "", settings: str = tasks.settings.text) -> None:
        """Train on the days before `date`, gate on it and push.

        Args:
            date: YYYY-MM-DD; "scheduled" for the day before the run was due; or empty for the
                log's newest day that has ended.
            override: Why the day's drift is expected. It turns drift blockers into warnings.
            settings: fancycle.toml as JSON, without its secrets.
        """
        add = tasks.adder(settings)
        with dsl.ExitHandler(add(finish)):
            log = add(ingest, date=date, scheduled_time=tasks.scheduled_time).outputs["log"]
            validated = add(validate, log=log, override=override)
            valid = add(stop_if_invalid, problem=validated.outputs["Output"])
            published = add(publish_state, log=log).after(valid)
            planned = add(plan, log=log).after(published)
            with dsl.If(planned.outputs["Output"] == True, "new"):  # noqa: E712
                work = planned.outputs["work"]
                features = add(transform, work=work).outputs["features"]
                model = add(train, work=work, features=features).outputs["model"]
                judged = add(gate, work=work, model=model)
                passed = add(stop_if_refused, problem=judged.outputs["Output"])
                add(push, candidate=judged.outputs["candidate"]).after(passed)

    return daily


def ab_pipeline(tasks: Tasks) -> dsl.base_component.BaseComponent:
    @dsl.pipeline(name="fancycle-ab-report")
    def report(date: str = "", settings: str = tasks.settings.text) -> None:
        """Report on the experiment up to `date`, which reads as in the daily pipeline."""
        add = tasks.adder(settings)
        with dsl.ExitHandler(add(finish)):
            ingested = add(ingest, date=date, scheduled_time=tasks.scheduled_time, trains=False)
            add(ab_report, log=ingested.outputs["log"])

    return report
