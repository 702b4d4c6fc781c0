"""The demo command."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def demo(
    workspace: Annotated[
        Path | None, typer.Option(help="An empty folder for it all. Default: ./demo.")
    ] = None,
) -> None:
    """Simulate a log, run the pipeline, run an A/B test and fetch a ranking over gRPC."""
    from fancycle.experiments.summary import summary
    from fancycle.jobs.demo import USER, run_demo

    folder = workspace or Path("demo")
    result = run_demo(folder, workspace or folder / "workspace")
    ranking = result.ranking
    print(f"\n{summary(result.experiment)}")
    print(f"\nRanked for {USER} over gRPC by {ranking.model}, version {ranking.model_version}")
    print(f"  {'item':<10}{'click':>8}{'fatigue':>9}")
    for item in ranking.items:
        print(f"  {item.item_id:<10}{item.score:>8.3f}{item.fatigue:>9.3f}")
    print("\nReports, on simulated data")
    for name, path in result.reports.items():
        print(f"  {name:<12}{path}")
    print(f"\nNext: cd {folder} && fancycle status")
