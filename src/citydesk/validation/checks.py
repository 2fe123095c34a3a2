"""Great Expectations on the data. Drift in the news is reported; a broken export stops the run."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import great_expectations as gx
import pandas as pd
from great_expectations import expectations as expect
from great_expectations.data_context.types.base import ProgressBarsConfig

from citydesk.data.tables import ARTICLE_COLUMNS, CLICK_COLUMNS, LOCALITIES, timestamp
from citydesk.data.windows import WINDOWS
from citydesk.project.settings import ValidationSettings
from citydesk.validation.shares import KINDS, NONE, UNKNOWN, WindowedClicks

LATER = WINDOWS[1:]
# A share of zero says something only where this many clicks were to be expected.
MIN_EXPECTED = 30
BROKEN = "The export looks broken: check it, or change validation.{} in params.yaml."


@dataclass(frozen=True)
class Check:
    name: str
    severity: Literal["broken", "drift"]
    problems: list[str]  # none, if it passed


def _batch(frame: pd.DataFrame) -> Any:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    return context.data_sources.pandas_default.read_dataframe(frame)


def _outside(frame: pd.DataFrame, column: str, **bounds: Any) -> list[Any]:
    """The rows whose value lies out of bounds, in the frame's order."""
    if frame.empty:
        return []
    expectation = expect.ExpectColumnValuesToBeBetween(column=column, **bounds)
    result = _batch(frame.reset_index(drop=True)).validate(expectation, result_format="COMPLETE")
    return list(frame.iloc[result.result["unexpected_index_list"]].itertuples())


def check_schema(clicks: pd.DataFrame, articles: pd.DataFrame) -> list[Check]:
    """The messages quote no value, because they go to MLflow and a value may name a reader."""
    columns = partial(expect.ExpectTableColumnsToMatchSet, exact_match=False)
    filled = expect.ExpectColumnValuesToNotBeNull
    of_clicks = {
        "have rows": expect.ExpectTableRowCountToBeBetween(min_value=1),
        f"have the columns {', '.join(CLICK_COLUMNS)}": columns(column_set=list(CLICK_COLUMNS)),
        **{f"have a {name} in every row": filled(column=name) for name in CLICK_COLUMNS},
    }
    of_articles = {
        f"have the columns {', '.join(ARTICLE_COLUMNS)}": columns(column_set=list(ARTICLE_COLUMNS)),
        "have an article_id in every row": filled(column="article_id"),
        "list each article_id once": expect.ExpectColumnValuesToBeUnique(column="article_id"),
        "have local, nonlocal or nothing as locality": expect.ExpectColumnValuesToBeInSet(
            column="locality", value_set=list(LOCALITIES)
        ),
    }
    return [*_run("click log", clicks, of_clicks), *_run("article table", articles, of_articles)]


def _run(table: str, frame: pd.DataFrame, rules: dict[str, Any]) -> Iterator[Check]:
    batch = _batch(frame)
    for rule, expectation in rules.items():
        passed = batch.validate(expectation, result_format="BOOLEAN_ONLY").success
        name = f"The {table} must {rule}"
        yield Check(name, "broken", [] if passed else [f"{name}. Check the export."])


def check_windows(clicks: WindowedClicks, limits: ValidationSettings) -> list[Check]:
    divergences = [_diverged(clicks, kind, limits) for kind in KINDS]
    return [_volume(clicks, limits), *_shares(clicks, limits), _paused(clicks), *divergences]


def _compared(clicks: WindowedClicks, kind: str) -> pd.DataFrame:
    """A row for each later window and each category or locality, the largest change first."""
    wide = clicks.shares(kind).assign(usual=clicks.usual_shares(kind)).reset_index(names="name")
    long = wide.melt(["name", "train", "usual"], list(LATER), "window", "share")
    long["name"] = long["name"].astype("str")
    long["kind"] = kind
    long["change"] = long["share"] - long["train"]
    long["clicks"] = long["window"].map({name: len(clicks.window(name)) for name in LATER})
    return long.sort_values("change", key=abs, ascending=False, kind="stable")


def _sentence(row: Any) -> str:
    who = {UNKNOWN: "unknown articles have", NONE: f"articles with no {row.kind} have"}.get(
        row.name, f"the {row.kind} {row.name!r} has"
    )
    return (
        f"In the {row.window} window {who} {row.share:.1%} of the clicks, "
        f"against {row.train:.1%} in the train window."
    )


def _moment(time: int) -> str:
    return f"{timestamp(time):%Y-%m-%d %H:%M} UTC"


def _volume(clicks: WindowedClicks, limits: ValidationSettings) -> Check:
    days = clicks.last_days().query("usual >= @MIN_EXPECTED").eval("share = clicks / usual")
    problems = [
        f"The 24 hours before {_moment(day.end)} have {day.clicks:,} clicks, "
        f"and a usual day has {day.usual:,.0f}.\n{BROKEN.format('least_volume')}"
        for day in _outside(days, "share", min_value=limits.least_volume)
    ]
    return Check("The volume of clicks must not collapse", "broken", problems)


def _shares(clicks: WindowedClicks, limits: ValidationSettings) -> Iterator[Check]:
    shares = pd.concat([_compared(clicks, kind) for kind in KINDS])
    # Unknown articles have the same share of either kind, and are reported once.
    shares = shares[(shares["name"] != UNKNOWN) | (shares["kind"] == "category")]
    jumps = _outside(shares[shares["name"] == UNKNOWN], "change", max_value=limits.unknown_jump)
    problems = [f"{_sentence(row)}\n{BROKEN.format('unknown_jump')}" for row in jumps]
    yield Check("Clicks on articles that the table lacks must not jump", "broken", problems)

    steady = (
        (shares["usual"] >= limits.steady_share)
        & (shares["usual"] * shares["clicks"] >= MIN_EXPECTED)
        & ~shares["name"].isin([NONE, UNKNOWN])
    )
    vanished = _outside(shares[steady], "share", min_value=0, strict_min=True)
    problems = [f"{_sentence(row)}\n{BROKEN.format('steady_share')}" for row in vanished]
    yield Check("No locality and no steady category may vanish", "broken", problems)

    moved = _outside(shares, "change", min_value=-limits.drift, max_value=limits.drift)
    yield Check("Each share should stay near the train window's", "drift", [*map(_sentence, moved)])


def _paused(clicks: WindowedClicks) -> Check:
    problems = [f"There is no click from {_moment(a)} to {_moment(b)}." for a, b in clicks.pauses]
    return Check("The log should not pause for over a day", "drift", problems)


def _diverged(clicks: WindowedClicks, kind: str, limits: ValidationSettings) -> Check:
    train = clicks.shares(kind)["train"].loc[lambda shares: shares > 0]
    expectation = expect.ExpectColumnKLDivergenceToBeLessThan(
        column=kind,
        partition_object={"values": list(train.index), "weights": train.tolist()},
        threshold=limits.divergence,
        tail_weight_holdout=0.001,  # for what the train window never saw
        bucketize_data=False,
    )
    problems = []
    for window in LATER:
        result = _batch(clicks.window(window)[[kind]].astype("str")).validate(expectation)
        if not result.success:
            moved = next(_compared(clicks, kind).query("window == @window").itertuples())
            size = result.result["observed_value"]
            problems.append(f"{_sentence(moved)} The whole {kind} mix diverges by {size:.2f}.")
    return Check(f"The {kind} mix should stay near the train window's", "drift", problems)
