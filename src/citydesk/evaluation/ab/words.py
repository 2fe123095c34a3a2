"""A test's result in an editor's words, for the terminal, the desk, the report and the registry."""

from collections.abc import Callable

from citydesk.evaluation.ab.design import OWN, ABTest
from citydesk.evaluation.ab.duration import USUAL_CLICK_RATE, Traffic, days_needed
from citydesk.evaluation.ab.result import BETTER, BROKEN, EMPTY_SHARE, UNDECIDED, WORSE, Result
from citydesk.evaluation.ab.statistics import MIN_POSITIVE, Lift

METRICS = {
    "click_rate": ("click rate", ".2%"),
    "local_share": ("local share of clicks", ".0%"),
    "pages_per_reader": ("pages per reader", ".2f"),
    "return_rate": ("readers who came back", ".1%"),
}
# Those that editors choose from: each one's name, and what it lists.
MOST_DAYS = 1_000
ARMS = {
    "champion": ("the model", "What citydesk picks for each reader."),
    "most_read": ("“most read today”", "The stories with the most readers over about a day."),
    "trending": ("“trending now”", "The stories with the most readers at the moment."),
    "newest": ("“newest”", "The latest stories."),
    "related": ("“related”", "Stories whose words are like those of the one being read."),
    OWN: ("the site's own box", "The box that the site had before, if it is still on the page."),
}
NO_IDS = "No reader in this test has an id, so pages per reader and returns are not known."
MADE_UP = "This newspaper is made up, so the result shows only that the code works."


def value(result: Result, arm: str, metric: str) -> str:
    ratio = result.sums(arm, metric).ratio
    return "-" if ratio is None else formatted(metric, ratio)


def formatted(metric: str, ratio: float) -> str:
    return format(ratio, METRICS[metric][1])


def change(lift: Lift) -> str:
    if lift.lift is None:
        return "-"
    span = "too few for an interval" if lift.low is None else interval(lift)
    return f"{signed(lift.lift)} ({span})"


def signed(fraction: float | None) -> str:
    return format(fraction, "+.1%" if abs(fraction or 0) < 0.1 else "+.0%")


def interval(lift: Lift) -> str:
    return f"{signed(lift.low)} to {signed(lift.high)}"


def summary(result: Result, plain: bool = False) -> str:
    """The verdict, and what it rests on. `plain` is for a page that explains the interval."""
    has_missed = plain and result.test.stopped and result.verdict == UNDECIDED
    verdict = "No verdict" if has_missed else result.verdict.capitalize()
    caveat = f" {MADE_UP}" if result.is_made_up and not plain else ""
    return f"{verdict}: {_reason(result, plain)}{caveat}"


def _reason(result: Result, plain: bool) -> str:
    named, arm = (plain_name, "group") if plain else (_named, "arm")
    best, control, verdict = named(result.best), named(result.control), result.verdict
    if verdict == BROKEN:
        return _fault(result, named, arm)
    lift, has_others = result.lift(result.best), len(result.test.arms) > 2
    if not any(result.sizes):
        return "no reader has seen a box in this test."
    if lift.lift is None or lift.low is None:
        few = min(result.control, result.best, key=lambda arm: result.sums(arm).positive)
        return (
            f"a verdict needs {MIN_POSITIVE} readers who clicked in each {arm}, and {named(few)} "
            f"has {result.sums(few).positive}."
        )
    amount = signed(lift.lift)[1:] + (" more" if lift.lift >= 0 else " fewer")
    claim = f"{best} gets {amount} clicks for each box seen than {control}"
    ending = {
        BETTER: ".",
        WORSE: f", and no other {arm} does better." if has_others else ".",
    }.get(verdict, ", which could be chance.")
    return claim + ("" if plain else f" (95% interval: {interval(lift)})") + ending


def _named(arm: str) -> str:
    """As on the command line."""
    return ARMS[OWN][0] if arm == OWN else f"version {arm}" if arm.isdecimal() else arm


def plain_name(arm: str) -> str:
    return ARMS[arm][0] if arm in ARMS else _named(arm) if arm.isdecimal() else f"“{arm}”"


def label(arm: str) -> str:
    """Where it stands alone."""
    name = plain_name(arm).strip("“”")
    return name[0].upper() + name[1:]


def _fault(result: Result, named: Callable[[str], str], arm: str) -> str:
    test = result.test
    if result.own_is_empty:
        empty = result.sums(OWN, EMPTY_SHARE)
        return (
            f"the site's own box had no links in {empty.y:,} of its {empty.z:,} views. Put it "
            "inside the <citydesk-box> tag, or give its CSS selector as the box's `own` in "
            "editorial.yaml. Then stop this test and start a new one."
        )
    sizes = ", ".join(
        f"{named(one)} has {size:,} where {share * sum(result.sizes):,.0f} were due"
        for one, size, share in zip(test.arms, result.sizes, test.shares, strict=True)
    )
    return (
        f"the {arm}s' readers do not fit their shares ({sizes}). Look for one whose box is "
        "empty, slow or not reported as seen, and at the service's health. Then stop this test "
        "and start a new one."
    )


def day_count(days: int) -> str:
    """A site's first few views would give centuries."""
    return f"{min(days, MOST_DAYS):,}{'+' * (days > MOST_DAYS)}"


def forecast(test: ABTest, traffic: Traffic | None) -> str:
    if not traffic:
        return "There is no recent traffic to tell how long the test will need."
    kind = "page views" if traffic.counts_pages else "boxes seen"
    usual = f"if the click rate is the usual {USUAL_CLICK_RATE:.2%}"
    rate = f"a click rate of {traffic.click_rate:.2%}" if traffic.click_rate else usual
    needs = ", ".join(
        f"{day_count(days)} day{'s' * (days != 1)} for {lift:.0%}"
        for lift, days in days_needed(test, traffic).items()
        if days
    )
    daily = f"{traffic.views_a_day:,.0f}" if traffic.views_a_day >= 1 else "under one"
    return f"At {daily} {kind} a day, and {rate}, finding a lift takes about {needs}."
