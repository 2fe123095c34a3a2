"""citydesk rules"""

from pathlib import Path

import click

from citydesk.project.folder import Project
from citydesk.tracking.registry import Registry


@click.command()
@click.argument(
    "file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option(
    "--questions", default=2000, type=click.IntRange(10), help="How many clicks to ask about."
)
def command(file: Path | None, questions: int) -> None:
    """Check editorial rules, and show what they cost in accuracy.

    FILE is the project's editorial.yaml by default. The champion replays the validation window
    with and without the rules.

    \b
    Example:
      citydesk rules draft.yaml
    """
    import pandas as pd

    from citydesk.data.windows import cut_windows
    from citydesk.editorial.editorial import EditorialFile, unknown_names
    from citydesk.evaluation.editorial_cost import cost_of_rules
    from citydesk.store.live_model import add_store
    from citydesk.tracking.starter import load_to_serve, version_to_serve

    project = Project.find()
    checked = EditorialFile(file or project.editorial, None if file else project.editorial_copy)
    if checked.problem:
        raise SystemExit(1)  # it has logged why
    rules = checked.rules
    registry = Registry.of(project, project.params.tracking)
    model = load_to_serve(project, registry, version_to_serve(project, registry))
    if project.has_store:
        add_store(model, project)
    for name in unknown_names(rules, model.catalogue):
        click.echo(f"No story has this name, so it is new or mistyped: {name}")
    if not project.has_run:
        click.echo("The rules are valid. Their cost needs a log to replay, which a run will leave.")
        return
    clicks, articles = pd.read_parquet(project.reader_log), pd.read_parquet(project.reader_articles)
    span = cut_windows(clicks, project.params.windows).span("validation")
    effects = cost_of_rules(model, rules, clicks, articles, span, questions)
    click.echo("Replay of the validation window, without pins:")
    click.echo(f"{'':12}{'no rules':>10}{'rules':>8}  change (95% interval)")
    for name, (free, ruled, change) in effects.items():
        interval = f"{change.estimate:+.3f} ({change.low:+.3f} to {change.high:+.3f})"
        click.echo(f"{name:12}{free:10.3f}{ruled:8.3f}  {interval}")
