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
MIN_EXPECTED = 50  # readers who were to be expected, before their absence says something
STANDARD_ERRORS = 2  # of a change, which are put down to chance
MIN_ARTICLES = 3  # a category with fewer is a story, and ends when it leaves the front page
FADED = 0.1  # of its usual share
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
        **{f"have {name} filled in every row": filled(column=name) for name in CLICK_COLUMNS},
    }
    of_articles = {
        f"have the columns {', '.join(ARTICLE_COLUMNS)}": columns(column_set=list(ARTICLE_COLUMNS)),
        "have article_id filled in every row": filled(column="article_id"),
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
    readers = {name: max(clicks.readers(*clicks.windows.span(name)), 1) for name in WINDOWS}
    mean = (long["share"] + long["train"]) / 2
    variance = mean * (1 - mean) * (1 / readers["train"] + 1 / long["window"].map(readers))
    chance = STANDARD_ERRORS * variance**0.5
    long["beyond_chance"] = long["change"] - long["change"].clip(-chance, chance)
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
    days = clicks.last_days().query("usual > 0")
    # The most that the day's share may be: the root of a count has a standard error of a half.
    root = (days["clicks"] / days["usual"]) ** 0.5 + STANDARD_ERRORS / 2 / days["readers"] ** 0.5
    days = days.assign(share=root**2)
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
    jumps = _outside(
        shares[shares["name"] == UNKNOWN], "beyond_chance", max_value=limits.unknown_jump
    )
    problems = [f"{_sentence(row)}\n{BROKEN.format('unknown_jump')}" for row in jumps]
    yield Check("Clicks on articles that the table lacks must not jump", "broken", problems)

    steady = (shares["usual"] >= limits.steady_share) & ~shares["name"].isin([NONE, UNKNOWN])
    absent = _outside(shares[steady], "share", min_value=0, strict_min=True)
    vanished = [row for row in absent if _was_cut_off(clicks, row)]
    problems = [f"{_sentence(row)}\n{BROKEN.format('steady_share')}" for row in vanished]
    yield Check("No locality and no steady category may vanish", "broken", problems)

    moved = _outside(shares, "beyond_chance", min_value=-limits.drift, max_value=limits.drift)
    yield Check("Each share should stay near the train window's", "drift", [*map(_sentence, moved)])


def _was_cut_off(clicks: WindowedClicks, row: Any) -> bool:
    """A topic that fades ends in a trickle. One that an export has lost ends in full flow."""
    rate, articles = clicks.last_seen(row.kind, row.name, row.window)
    expected = min(rate, row.usual) * row.clicks
    return articles >= MIN_ARTICLES and rate >= FADED * row.usual and expected >= MIN_EXPECTED


def _paused(clicks: WindowedClicks) -> Check:
    problems = [
        f"There is no click from {_moment(start)} to {_moment(end)}."
        for start, end in clicks.pauses
        # On a very small site, a day without a reader is nothing strange.
        if clicks.readers(start - (end - start), start + 1) >= MIN_EXPECTED
        or clicks.readers(end, end + (end - start)) >= MIN_EXPECTED
    ]
    return Check("The log should not pause for over a day", "drift", problems)


def _diverged(clicks: WindowedClicks, kind: str, limits: ValidationSettings) -> Check:
    train = clicks.shares(kind)["train"].loc[lambda shares: shares > 0]
    expectation = partial(
        expect.ExpectColumnKLDivergenceToBeLessThan,
        column=kind,
        partition_object={"values": list(train.index), "weights": train.tolist()},
        tail_weight_holdout=0.001,  # for what the train window never saw
        bucketize_data=False,
    )
    problems = []
    for window in LATER:
        # Twice what a sample of this size diverges from its own source, on average.
        chance = (len(train) - 1) / max(clicks.readers(*clicks.windows.span(window)), 1)
        batch = _batch(clicks.window(window)[[kind]].astype("str"))
        result = batch.validate(expectation(threshold=limits.divergence + chance))
        if not result.success:
            moved = next(_compared(clicks, kind).query("window == @window").itertuples())
            size = result.result["observed_value"]
            problems.append(f"{_sentence(moved)} The whole {kind} mix diverges by {size:.2f}.")
    return Check(f"The {kind} mix should stay near the train window's", "drift", problems)
