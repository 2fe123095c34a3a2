"""citydesk recommend"""

from pathlib import Path
from typing import Any

import click

from citydesk.cli.text import printable


@click.command()
@click.argument("reader", required=False)
@click.option("-k", default=10, help="How many articles.")
@click.option(
    "--history", multiple=True, metavar="ARTICLE", help="An article just read. Repeatable."
)
@click.option("--reading", metavar="ARTICLE", help="The article on the reader's screen.")
@click.option(
    "--context", multiple=True, metavar="KEY=VALUE", help="Such as region=25. Repeatable."
)
@click.option("--category", help="Only this category.")
@click.option("--locality", help="Only local, or only nonlocal, articles.")
@click.option("--max-age-hours", type=float, metavar="HOURS", help="Only articles this new.")
@click.option("--paywalled/--no-paywalled", default=True, help="List paywalled articles, or not.")
@click.option("--at", metavar="TIME", help="When. By default, just after the newest click.")
@click.option("--explain", is_flag=True, help="Show which experts and signals put each one there.")
@click.option("--all", "everyone", is_flag=True, help="A list for every known reader, as CSV.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write a CSV file.")
@click.option("--model", "uri", help="A model URI or a bundle's folder. By default, the champion.")
@click.option(
    "--ranker", help="trending, most_read, newest, related, starter, or a version or alias."
)
def command(
    reader: str | None, k: int, history: tuple[str, ...], reading: str | None,
    context: tuple[str, ...], category: str | None, locality: str | None,
    max_age_hours: float | None, paywalled: bool, at: str | None, explain: bool, everyone: bool,
    out: Path | None, uri: str | None, ranker: str | None,
) -> None:  # fmt: skip
    """Ask the champion what READER should read next.

    \b
    Example:
      citydesk recommend reader-7 --explain
      citydesk recommend --history a12 --context region=25
      citydesk recommend reader-7 --ranker most_read
      citydesk recommend --reading a12 --ranker related
      citydesk recommend --all -k 5 --max-age-hours 24 --no-paywalled --out newsletter.csv
    """
    if everyone and (reader or history or reading or context or category or locality or explain):
        raise click.UsageError(
            "--all takes only -k, --max-age-hours, --no-paywalled, --at, --out, --model "
            "and --ranker."
        )
    if any("=" not in pair for pair in context):
        raise click.UsageError("Write --context as KEY=VALUE, such as region=25.")

    import citydesk
    from citydesk.data.context import REFERRER
    from citydesk.data.spreadsheet import write_csv

    model = citydesk.load(uri or None, ranker=ranker)
    filters: dict[str, Any] = {"max_age_hours": max_age_hours, "paywalled": paywalled}
    if everyone:
        table = model.recommend_many(k=k, at=at, **filters)
    else:
        values = dict(pair.split("=", 1) for pair in context)
        usable = [name for name in model.context if name != REFERRER]  # it is an earlier click's
        if unknown := values.keys() - usable:
            used = ", ".join(usable) or "none"
            raise click.UsageError(f"The model has no context '{min(unknown)}'. It uses: {used}.")
        if reader and model.stream.readers.get(reader) < 0:
            click.echo(f"{reader} is not in the log, so this is a new reader's list.", err=True)
        filters |= {"category": category, "locality": locality, "reading": reading}
        table = model.recommend(reader, k, at, values, history=history, **filters, explain=explain)
    articles = model.catalogue.to_frame().set_index("article_id")
    place = list(table.columns).index("score") + 1
    for column in ("url", "title", "locality", "category"):
        if articles[column].any() and (column != "url" or out or everyone):
            table.insert(place, column, table["article_id"].map(articles[column]))
    if out or everyone:
        write_csv(table.round(4), out or Path("recommendations.csv"))
        click.echo(f"Wrote {len(table):,} rows to {out or 'recommendations.csv'}.")
        return
    detail = table.filter(regex="^(why$|from_|trust_)")
    listed = table.drop(columns=detail.columns).round(3).to_string(index=False)
    click.echo(printable(listed) if len(table) else "No article is on offer.")
    if len(detail.columns):
        shares = detail.filter(like="from_").rename(columns=lambda name: name.removeprefix("from_"))
        click.echo("\nWhat each expert and family of signals adds to the score:")
        click.echo(shares.set_axis(table["article_id"].array).round(2).to_string())
        click.echo("\nThe chief signals:")
        for article, why in zip(table["article_id"], detail["why"], strict=True):
            click.echo(f"{article}  {why}")
        for name, trust in detail.filter(like="trust_").iloc[0].items():
            click.echo(f"Trust in {name.removeprefix('trust_')} for this reader now: {trust:.2f}")
