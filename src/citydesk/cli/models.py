"""citydesk models"""

import json

import click

from citydesk.cli.text import printable, table
from citydesk.project.folder import Project
from citydesk.project.params import Params, override
from citydesk.report.refresh import refresh_report
from citydesk.tracking.registry import CHAMPION, HOLD_NOTE, REMOVED, Registry, Version

RECORDED = {"validation_mrr_at_10": "validation MRR@10", "test_mrr_at_10": "test MRR@10"}


@click.group("models", invoke_without_command=True)
@click.option("--name", help="The registered model. [default: tracking.model]")
@click.pass_context
def command(context: click.Context, name: str | None) -> None:
    """List, compare, promote and roll back models.

    With MLFLOW_TRACKING_URI set, this works outside a project too.

    \b
    Example:
      citydesk models
      citydesk models compare champion 3
      citydesk models promote 3
      citydesk models rollback
      citydesk models history
      citydesk models --name gazette rollback
    """
    context.obj = name
    if context.invoked_subcommand is None:
        context.invoke(list_versions)


@command.command("list")
def list_versions() -> None:
    """Every registered version, oldest first.

    \b
    Example:
      citydesk models list
    """
    params, registry = _open()
    versions, project = registry.versions(), Project.around()
    if (
        project
        and params == project.params
        and not (versions or params.data.synthetic or project.has_run)
    ):
        click.echo("No run has registered a version yet, so the starter serves.")
        return
    if versions:
        click.echo(_table(versions) + "\n")
    champion = registry.get(CHAMPION)
    reason = champion.tags.get("reason", "")
    click.echo(printable(f"The champion is version {champion.number}. {reason}"))
    for earlier in reversed(champion.reasons[:-1]):
        click.echo(printable(f"Before, {earlier}"))
    if registry.held():
        click.echo(HOLD_NOTE)


@command.command()
def history() -> None:
    """Every promotion, refusal and rollback with its reason, oldest first.

    \b
    Example:
      citydesk models history
    """
    _, registry = _open()
    entries = [(reason, each.number) for each in registry.versions() for reason in each.reasons]
    for reason, number in sorted(entries, key=lambda entry: entry[0].time):
        click.echo(printable(f"Version {number}, {reason}"))


@command.command("compare")
@click.argument("first")
@click.argument("second", default="champion")
def compare_versions(first: str, second: str) -> None:
    """Replay two versions on the same validation clicks.

    Name each by its number or its alias. SECOND is the champion unless given.

    \b
    Example:
      citydesk models compare paper
    """
    params, registry = _open()
    versions = [registry.get(first), registry.get(second)]
    click.echo(_table(versions) + "\n")
    project = Project.around()
    if project is None or not project.has_run:
        click.echo("There is no log here to replay, so these are the figures of their own runs.")
        return

    import pandas as pd

    from citydesk.data.windows import cut_windows
    from citydesk.evaluation.promotion import compare
    from citydesk.tracking.loading import load_weights

    clicks, articles = pd.read_parquet(project.reader_log), pd.read_parquet(project.reader_articles)
    span = cut_windows(clicks, params.windows).span("validation")
    one, other = (load_weights(registry, version.number) for version in versions)
    result = compare(clicks, articles, span, one, other, params.evaluation.questions, params.seed)
    click.echo(f"Version {versions[0].number} against {versions[1].number}, in replay:")
    click.echo(f"{result or 'The log has too few validation clicks that neither was fitted on'}.")


@command.command()
@click.argument("version")
@click.option("--reason", default="", show_default=False, help="Why. It is stored on the version.")
def promote(version: str, reason: str) -> None:
    """Make VERSION the champion, and end the hold of a rollback.

    \b
    Example:
      citydesk models promote 3 --reason "The editors prefer its mix"
    """
    from citydesk.tracking.loading import load_weights

    _, registry = _open()
    number = registry.get(version).number
    load_weights(registry, number)  # a version that does not load must not become the champion
    registry.promote(number, f"Promoted by hand. {reason[:2000]}".strip())
    click.echo(f"Version {number} is the champion.")
    _refresh_report()


@command.command()
def rollback() -> None:
    """Go back to the champion before this one, and hold it there.

    \b
    Example:
      citydesk models rollback
    """
    from citydesk.tracking.loading import load_weights

    _, registry = _open()
    number = registry.predecessor()
    load_weights(registry, number)
    registry.roll_back(number)
    click.echo(f"Version {number} is the champion again.\n{HOLD_NOTE}")
    _refresh_report()


def _refresh_report() -> None:
    if project := Project.around():
        refresh_report(project)


def _open() -> tuple[Params, Registry]:
    project = Project.around()
    params = project.params if project else Params()
    if name := click.get_current_context().obj:
        params = override(params, [f"tracking.model={json.dumps(name)}"])
    return params, Registry.of(project, params.tracking)


def _table(versions: list[Version]) -> str:
    header = ["version", "aliases", "fusion", *RECORDED.values(), "data", "created (UTC)", "tried"]
    rows = [
        [
            version.number,
            "(files removed)" if REMOVED in version.tags else " ".join(version.aliases),
            version.tags.get("fusion", ""),
            *(version.tags.get(metric, "") for metric in RECORDED),
            version.tags.get("data_hash", "")[:8],
            f"{version.created:%Y-%m-%d %H:%M}",
            version.tags.get("experiment", ""),
        ]
        for version in versions
    ]
    return table(header, rows)
