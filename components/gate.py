"""Steps: judge the model through its export, and stop the run if it is refused."""

from pathlib import Path

from kfp import dsl

from fancycle.components.lineage import trace
from fancycle.components.plan import Plan
from fancycle.components.report import model_report
from fancycle.components.step import Run
from fancycle.core.errors import InputError
from fancycle.core.progress import say
from fancycle.features.split import Part
from fancycle.models.manifest import Trained
from fancycle.models.verdict import Verdict
from fancycle.serving.push import Candidate
from fancycle.serving.push_checks import is_intact, verify
from fancycle.serving.registry import Model, Registry, Version, served_name


def judge_model(run: Run, plan: Plan, trained: Trained) -> Candidate:
    from fancycle.serving.export import export
    from fancycle.serving.scoring import score_part

    workspace, record, test = run.workspace, run.record, trained.features.split.test
    folder = export(workspace, trained)
    record.needs += (workspace.relative(folder),)
    checksum = verify(folder)
    model = Registry.read(workspace).model(served_name(run.config))
    # Scores name users, so they do not outlive the step.
    with workspace.scratch() as scratch:
        scores, rival_scores = scratch / "challenger.parquet", scratch / "champion.parquet"
        requests = score_part(folder, run.config, plan.log, test, scores)
        champion = choose_champion(model, test)
        if champion and not _score_champion(run, plan, champion, test, rival_scores):
            champion = None
        record.verdict = verdict = _judge(run, scores, rival_scores, champion)
        say(f"On {plan.day}: {verdict.summary}.")
        page = run.folder / "model.html"
        model_report(run.config, plan.log, trained, folder, scores, verdict, page, requests)
        record.reports["model"] = workspace.relative(page)
    return Candidate(
        export=workspace.relative(folder),
        checksum=checksum,
        stable=model.stable,
        lineage=trace(run, plan, trained, verdict, champion.version if champion else None),
    )


def choose_champion(model: Model, test: Part) -> Version | None:
    """The live model or, if that trained on the gate's rows, the newest good one that did not."""
    rivals = (v for v in (model.live, *model.good) if v and v.trained_until <= test.start)
    return next(filter(is_intact, rivals), None)


def refusal(run: Run, verdict: Verdict) -> str:
    """What to tell the user; empty for a pass."""
    if not verdict.refusals:
        return ""
    record = run.record
    return "\n".join(
        [
            f"The gate refused {record.model} on {record.date}, so nothing was pushed.",
            *(f"- {reason}" for reason in verdict.refusals),
            f"Report: {run.workspace / record.reports['model']}",
        ]
    )


def _score_champion(run: Run, plan: Plan, champion: Version, test: Part, out: Path) -> bool:
    from fancycle.serving.scoring import score_part

    try:
        score_part(champion.path, run.config, plan.log, test, out)
    except InputError as error:
        say(f"Warning: version {champion.version} cannot score this log, so is no rival. {error}")
        return False
    return True


def _judge(run: Run, scores: Path, rival_scores: Path, champion: Version | None) -> Verdict:
    import pyarrow.parquet as pq

    from fancycle.models.gate import judge

    rows = pq.read_table(scores, columns=["user_id", "clicked", "score"])
    users = rows["user_id"].dictionary_encode().combine_chunks().indices.to_numpy()
    rival = pq.read_table(rival_scores, columns=["score"])["score"].to_numpy() if champion else None
    return judge(
        run.config.gate,
        rows["clicked"].to_numpy().astype(bool),
        users,
        rows["score"].to_numpy(),
        rival,
        champion.deficit if champion else 0,
        calibrated=not run.config.data.positives_only,
    )


def gate(
    settings: str,
    run_id: str,
    work: dsl.Input[dsl.Artifact],
    model: dsl.Input[dsl.Model],
    candidate: dsl.Output[dsl.Model],
    metrics: dsl.Output[dsl.Metrics],
    report: dsl.Output[dsl.HTML],
) -> str:
    from pathlib import Path

    from fancycle.components.gate import judge_model, refusal
    from fancycle.components.plan import Plan
    from fancycle.components.step import step
    from fancycle.models.manifest import Trained

    with step("gate", settings, run_id) as run:
        judged = judge_model(run, Plan.read(Path(work.path)), Trained.read(Path(model.path)))
        judged.write(Path(candidate.path))
        run.publish("model", report.path)
        for name, value in judged.lineage.verdict.figures.items():
            metrics.log_metric(name, value)
    return refusal(run, judged.lineage.verdict)


# Kubeflow keeps no artifact of a failed task, and would retry it. So the verdict fails here.
def stop_if_refused(settings: str, run_id: str, problem: str) -> None:
    from fancycle.components.step import step
    from fancycle.core.errors import RefusedError

    if problem:
        with step("gate", settings, run_id):
            raise RefusedError(problem)
