"""Great Expectations on the data. Drift in the news is reported; a broken export stops the run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal

import great_expectations as gx
import pandas as pd
from great_expectations import expectations as expect
from great_expectations.data_context.types.base import ProgressBarsConfig

from citydesk.data.tables import ARTICLE_COLUMNS, CLICK_COLUMNS, LOCALITIES, timestamp
from citydesk.data.windows import WINDOWS
from citydesk.project.settings import ValidationSettings
from citydesk.validation.shares import KINDS, NONE, UNKNOWN, Mix

Severity = Literal["broken", "drift"]
LATER = WINDOWS[1:]
# A share of zero says something only where this many clicks were to be expected.
TELLING_CLICKS = 30
BROKEN = "The export looks broken: check it, or change validation.{} in params.yaml."


@dataclass(frozen=True)
class Check:
    name: str
    severity: Severity
    problems: list[str]  # none, if it passed


class Inspector:
    """Runs expectations on frames, in a context that keeps nothing."""

    def __init__(self) -> None:
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        self._source = context.data_sources.add_pandas("citydesk")
        self._numbers = count()

    def batch(self, frame: pd.DataFrame) -> Any:
        asset = self._source.add_dataframe_asset(f"frame {next(self._numbers)}")
        return asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})

    def outliers(
        self, frame: pd.DataFrame, column: str, describe: Callable[[Any], str], **bounds: Any
    ) -> list[str]:
        """A sentence for each row whose value lies out of bounds, in the frame's order."""
        if frame.empty:
            return []
        frame = frame.reset_index(drop=True)
        expectation = expect.ExpectColumnValuesToBeBetween(column=column, **bounds)
        result = self.batch(frame).validate(expectation, result_format="COMPLETE").result
        return [describe(row) for row in frame.loc[result["unexpected_index_list"]].itertuples()]


def check_schema(inspector: Inspector, clicks: pd.DataFrame, articles: pd.DataFrame) -> list[Check]:
    """The messages quote no value, because they go to MLflow and a value may name a reader."""
    columns = expect.ExpectTableColumnsToMatchSet
    filled = expect.ExpectColumnValuesToNotBeNull
    tables = {"click log": inspector.batch(clicks), "article table": inspector.batch(articles)}
    rules = [
        ("click log", "have rows", expect.ExpectTableRowCountToBeBetween(min_value=1)),
        (
            "click log",
            f"have the columns {', '.join(CLICK_COLUMNS)}",
            columns(column_set=list(CLICK_COLUMNS), exact_match=False),
        ),
        *(("click log", f"have a {c} in every row", filled(column=c)) for c in CLICK_COLUMNS),
        (
            "article table",
            f"have the columns {', '.join(ARTICLE_COLUMNS)}",
            columns(column_set=list(ARTICLE_COLUMNS), exact_match=False),
        ),
        ("article table", "have an article_id in every row", filled(column="article_id")),
        (
            "article table",
            "list each article_id once",
            expect.ExpectColumnValuesToBeUnique(column="article_id"),
        ),
        (
            "article table",
            "have local, nonlocal or nothing as locality",
            expect.ExpectColumnValuesToBeInSet(column="locality", value_set=list(LOCALITIES)),
        ),
    ]
    checks = []
    for table, rule, expectation in rules:
        passed = tables[table].validate(expectation, result_format="BOOLEAN_ONLY").success
        name = f"The {table} must {rule}"
        checks.append(Check(name, "broken", [] if passed else [f"{name}. Check the export."]))
    return checks


def check_windows(inspector: Inspector, mix: Mix, limits: ValidationSettings) -> list[Check]:
    shares = pd.concat([_compared(mix, kind) for kind in KINDS])
    return [
        _volume(inspector, mix, limits),
        _unknown_articles(inspector, shares, limits),
        _vanished(inspector, shares, limits),
        _moved(inspector, shares, limits),
        _paused(mix),
        *(_diverged(inspector, mix, kind, limits) for kind in KINDS),
    ]


def _compared(mix: Mix, kind: str) -> pd.DataFrame:
    """A row for each later window and each category or locality, the largest change first."""
    wide = mix.shares(kind).assign(usual=mix.usual_shares(kind)).rename_axis("name").reset_index()
    long = wide.melt(["name", "train", "usual"], list(LATER), "window", "share")
    long["name"] = long["name"].astype("str")
    long["kind"] = kind
    long["change"] = long["share"] - long["train"]
    long["clicks"] = long["window"].map({name: len(mix.window(name)) for name in LATER})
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


def _volume(inspector: Inspector, mix: Mix, limits: ValidationSettings) -> Check:
    days = mix.last_days().query("usual >= @TELLING_CLICKS").eval("share = clicks / usual")
    problems = inspector.outliers(
        days,
        "share",
        lambda row: (
            f"The 24 hours before {_moment(row.end)} have {row.clicks:,} "
            f"clicks, and a usual day has {row.usual:,.0f}.\n{BROKEN.format('least_volume')}"
        ),
        min_value=limits.least_volume,
    )
    return Check("The volume of clicks must not collapse", "broken", problems)


def _unknown_articles(
    inspector: Inspector, shares: pd.DataFrame, limits: ValidationSettings
) -> Check:
    problems = inspector.outliers(
        shares[(shares["name"] == UNKNOWN) & (shares["kind"] == "category")],
        "change",
        lambda row: f"{_sentence(row)}\n{BROKEN.format('unknown_jump')}",
        max_value=limits.unknown_jump,
    )
    return Check("Clicks on articles that the table lacks must not jump", "broken", problems)


def _vanished(inspector: Inspector, shares: pd.DataFrame, limits: ValidationSettings) -> Check:
    steady = (
        (shares["usual"] >= limits.steady_share)
        & (shares["usual"] * shares["clicks"] >= TELLING_CLICKS)
        & ~shares["name"].isin([NONE, UNKNOWN])
    )
    problems = inspector.outliers(
        shares[steady],
        "share",
        lambda row: f"{_sentence(row)}\n{BROKEN.format('steady_share')}",
        min_value=0,
        strict_min=True,
    )
    return Check("No locality and no steady category may vanish", "broken", problems)


def _moved(inspector: Inspector, shares: pd.DataFrame, limits: ValidationSettings) -> Check:
    once = (shares["name"] != UNKNOWN) | (shares["kind"] == "category")
    problems = inspector.outliers(
        shares[once], "change", _sentence, min_value=-limits.drift, max_value=limits.drift
    )
    return Check("Each share should stay near the train window's", "drift", problems)


def _paused(mix: Mix) -> Check:
    problems = [
        f"There is no click from {_moment(start)} to {_moment(end)}." for start, end in mix.pauses
    ]
    return Check("The log should not pause for over a day", "drift", problems)


def _diverged(inspector: Inspector, mix: Mix, kind: str, limits: ValidationSettings) -> Check:
    problems = list(_divergences(inspector, mix, kind, limits.divergence))
    return Check(f"The {kind} mix should stay near the train window's", "drift", problems)


def _divergences(inspector: Inspector, mix: Mix, kind: str, limit: float) -> Iterator[str]:
    train = mix.shares(kind)["train"].loc[lambda shares: shares > 0]
    expectation = expect.ExpectColumnKLDivergenceToBeLessThan(
        column=kind,
        partition_object={"values": list(train.index), "weights": train.tolist()},
        threshold=limit,
        tail_weight_holdout=0.001,  # for what the train window never saw
        bucketize_data=False,
    )
    for window in LATER:
        result = inspector.batch(mix.window(window)[[kind]].astype("str")).validate(expectation)
        if not result.success:
            moved = next(_compared(mix, kind).query("window == @window").itertuples())
            yield (
                f"{_sentence(moved)} The whole {kind} mix diverges by "
                f"{result.result['observed_value']:.2f}."
            )
