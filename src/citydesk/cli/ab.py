"""citydesk ab"""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager

import click

from citydesk.ab.traffic import recent_traffic
from citydesk.cli.text import printable, table
from citydesk.data.tables import DAY, now
from citydesk.errors import CitydeskError
from citydesk.evaluation.ab import words
from citydesk.evaluation.ab.design import OWN
from citydesk.evaluation.ab.duration import days_needed
from citydesk.evaluation.ab.result import METRICS, OF_READERS_WITH_IDS, UNDECIDED, Result
from citydesk.project.folder import Project
from citydesk.report.refresh import refresh_report
from citydesk.store.ab_tests import NO_TEST, read_result, read_tests, stop_test
from citydesk.store.editorial_changes import read_changes
from citydesk.store.project_store import ProjectStore

name_argument = click.argument("name", required=False)


@click.group("ab")
def command() -> None:
    """Find out on real readers which ranker gets more clicks.

    \b
    Example:
      citydesk ab start spring --arms most_read,champion
      citydesk ab show
      citydesk ab stop --promote
    """


def _numbers(_: click.Context, __: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(one.strip(" %")) for one in text.split(",")]
    except ValueError:
        raise click.BadParameter("write a number for each arm, like 80,20.") from None


@command.command()
@click.argument("name")
@click.option(
    "--arms",
    required=True,
    metavar="A,B",
    help="Two to four, the control first: baselines, aliases, versions' numbers, or own.",
)
@click.option("--box", default="", show_default="all", help="A box in editorial.yaml.")
@click.option(
    "--shares", callback=_numbers, metavar="80,20", help="Of the readers. [default: equal]"
)
def start(name: str, arms: str, box: str, shares: list[float] | None) -> None:
    """Start a test. Its design cannot be changed afterwards.

    The arm `own` is the box that the site had before.

    \b
    Example:
      citydesk ab start spring --arms most_read,champion
      citydesk ab start footer --arms own,related,champion --box default --shares 50,25,25
    """
    from citydesk.ab.start import start

    test = start(Project.find(), name, arms.split(","), box, shares)
    split = ", ".join(f"{arm} {part:.0%}" for arm, part in zip(test.arms, test.shares, strict=True))
    click.echo(printable(f"The test '{name}' is running on {test.where}: {split}."))
    if OWN in test.arms:
        click.echo("It has the arm own, so calls on /v1 take no part in it.")
    with _opened() as (project, store):
        click.echo(words.forecast(test, recent_traffic(project, store, test.box)))
        _track(project, store, name)


@command.command()
@name_argument
@click.option("--json", "as_json", is_flag=True, help="Every figure, and each day's.")
def show(name: str | None, as_json: bool) -> None:
    """The result of a test: by default the running one, or else the last.

    Look as often as you like: the verdict and the intervals allow for it.

    \b
    Example:
      citydesk ab show spring --json
    """
    with _opened() as (project, store):
        result = read_result(store, name)
        test = result.test
        traffic = None if test.stopped else recent_traffic(project, store, test.box)
    if as_json:
        more = {
            "summary": words.summary(result),
            "days_needed": days_needed(test, traffic),
            "days": [{"day": str(day)} | then.figures() for day, then in result.by_day.items()],
        }
        click.echo(json.dumps(result.design() | result.figures() | more, indent=2, allow_nan=False))
        return
    _print(result)
    if result.verdict == UNDECIDED and not test.stopped:
        click.echo(words.forecast(test, traffic))


@command.command()
@name_argument
@click.option("--promote", is_flag=True, help="Give the test's boxes to its winner.")
def stop(name: str | None, promote: bool) -> None:
    """End a test. Its result stays.

    With --promote, a test that has no winner is left running. One that has already stopped can
    still be promoted.

    \b
    Example:
      citydesk ab stop spring --promote
    """
    with _opened() as (project, store):
        result = read_result(store, name)
        name = result.test.name
        if promote:
            from citydesk.ab import promotion

            promotion.require_winner(result)
        stop_test(store, name)
        _print(read_result(store, name))
        _track(project, store, name)
        if promote:
            with _unfinished(f"citydesk ab stop {name} --promote"):
                notes = promotion.promote(project, store, result)
            click.echo(printable("\n".join(["", *notes, f"To go back: citydesk ab undo {name}"])))
            refresh_report(project)


@command.command()
@name_argument
def undo(name: str | None) -> None:
    """Take back a test's promotion: by default the latest.

    \b
    Example:
      citydesk ab undo spring
    """
    from citydesk.ab import promotion

    with _opened() as (project, store):
        click.echo(printable("\n".join(promotion.undo(project, store, name))))
        refresh_report(project)


@command.command("list")
def list_tests() -> None:
    """Every test, oldest first.

    \b
    Example:
      citydesk ab list
    """
    rows = []
    if Project.find().has_store:
        with _opened() as (_, store):
            changes = (change.value for change in read_changes(store) if not change.undone)
            promoted = {value.get("test"): value.get("ranker", "") for value in changes}
            for test in read_tests(store):
                design = test.name, test.box or "(all)", ",".join(test.arms)
                end = str(store.day_of(test.stopped)) if test.stopped else "(running)"
                outcome = read_result(store, test.name).verdict, promoted.get(test.name, "")
                rows.append([*design, str(store.day_of(test.started)), end, *outcome])
    header = "name", "box", "arms", "started", "stopped", "verdict", "promoted"
    click.echo(table(header, rows) if rows else NO_TEST)


@contextmanager
def _opened() -> Iterator[tuple[Project, ProjectStore]]:
    if not (project := Project.find()).has_store:
        raise CitydeskError(NO_TEST)
    with closing(ProjectStore(project)) as store:
        yield project, store


@contextmanager
def _unfinished(again: str) -> Iterator[None]:
    try:
        yield
    except CitydeskError as error:
        raise CitydeskError(f"{error}\nThe test has stopped. To finish, use `{again}`.") from None


def _track(project: Project, store: ProjectStore, name: str) -> None:
    from citydesk.ab.tracking import track

    try:
        track(project, store, name)
    except (CitydeskError, OSError) as error:
        click.echo(f"MLflow is not up to date, and the service will try again. {error}", err=True)


def _print(result: Result) -> None:
    test = result.test
    days = max((test.stopped or now()) - test.started, 0) / DAY
    state = f"stopped after {days:.1f} days" if test.stopped else f"running for {days:.1f} days"
    counts = [
        [arm, *(f"{count:,}" for count in (sums.units, sums.z, sums.y))]
        for arm, sums in zip(test.arms, map(result.sums, test.arms), strict=True)
    ]
    metrics = [
        [
            words.METRICS[metric][0] if arm == result.control else "",
            arm,
            words.value(result, arm, metric),
            "" if arm == result.control else words.change(result.lift(arm, metric)),
        ]
        for metric in METRICS
        if result.has_ids or metric not in OF_READERS_WITH_IDS
        for arm in test.arms
    ]
    parts = [f"The test '{test.name}' on {test.where}, {state}.\n{words.summary(result)}"]
    if any(result.sizes):
        parts.append(table(["arm", "readers", "boxes seen", "clicks"], counts))
        parts.append(table(["", "arm", "value", "lift (95% interval)"], metrics))
        parts += [words.NO_IDS] * (not result.has_ids)
    click.echo(printable("\n\n".join(parts)))
