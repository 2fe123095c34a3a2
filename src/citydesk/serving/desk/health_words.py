"""Why a model is in use, and what is not arriving, in an editor's words."""

from collections.abc import Iterator, Mapping

from citydesk.data.tables import DAY, HOUR, MINUTE
from citydesk.serving.consequences import Problem
from citydesk.store.arrivals import Arrivals

_REPLAY = "In a replay of recent clicks, it foresaw what readers chose"
# By how the registry's reason begins. Any other is plain as it stands.
REASONS = {
    "It beats trending:": f"{_REPLAY} better than “trending now” and the starter did.",
    "It beats trending, and the champion": f"{_REPLAY} better than the model before it did.",
    "It has newer data": f"It has learned from newer clicks than the model before it. {_REPLAY} "
    "about as well.",
    "It beats the starter, and no": f"{_REPLAY} better than the starter or any trained model did.",
    "No model has beaten the starter": "No trained model has done better yet.",
    "Rolled back to": "Someone went back to it from a later model.",
    "Won the test": "It won a test on your readers.",
}
STORY_DAYS = 4  # a long weekend
VIEWS_WITHOUT_CLICK = 500  # at the usual click rate, that happens once in a thousand days


def why(reason: str) -> str:
    return next((said for start, said in REASONS.items() if reason.startswith(start)), reason)


def ago(present: int, time: int) -> str:
    for unit, length in {"day": DAY, "hour": HOUR, "minute": MINUTE}.items():
        if (count := (present - time) // length) > 0:
            return f"{count:,} {unit}{'s' * (count > 1)} ago"
    return "just now"


def silences(arrivals: Mapping[str, Arrivals], present: int) -> Iterator[Problem]:
    """Of page views, boxes seen and clicks, only the first to be missing: the rest follow."""
    if "views" in arrivals:
        views, boxes, clicks = (arrivals[kind] for kind in ("views", "boxes", "clicks"))
        if not views.in_day:
            yield Problem(
                "No page view has arrived " + ("for over a day." if views.last else "yet."),
                "Put the box's tags, from the end of this page, on your stories' pages, and open "
                "one. If they are there, check that `serving.origins` in `params.yaml` names "
                "your site.",
            )
        elif not boxes.in_day:
            yield Problem(
                "Page views arrive, but no reader has seen a box in the last day.",
                "Open a story, and scroll to its box. If there is none, add the tag "
                "`<citydesk-box>`. A site that draws its own must report the lists that are seen.",
            )
        elif boxes.in_day >= VIEWS_WITHOUT_CLICK and not clicks.in_day:
            yield Problem(
                "Readers see the box, but no click in it has arrived in the last day.",
                "Click a story in the box, and look here again. A site that draws its own must "
                "send the list's `list_id` with each click.",
            )
    if (last := arrivals["stories"].last) is None or present - last > STORY_DAYS * DAY:
        yield Problem(
            f"No new story has arrived for {STORY_DAYS} days."
            if last
            else "No story is known yet.",
            "If you have published one, check that it is in your site's feed, and that "
            "`serving.feed` or `data.articles` in `params.yaml` is that feed's address.",
        )
