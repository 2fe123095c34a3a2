"""The three sentences that the report opens with. Each is true whoever the champion is."""

from citydesk.report.data import TRENDING, ReportData
from citydesk.report.words import Gain, model_name, percent

TASK = "At putting a reader’s next story near the top of the list"
BLEND = "it mixes what is being read right now with each reader’s own habits"


def summary_sentences(data: ReportData) -> list[str]:
    return [_champion(data), _gain(data), _local(data)]


def _champion(data: ReportData) -> str:
    champions, champion = data.champions, data.champions.current
    name = (
        "plain “trending now”"
        if champion.model == TRENDING
        else f"the {model_name(champion.model)}"
    )
    text = f"The champion is {name}, version {champion.version}"
    if not champions.from_this_run:
        text += ", from another run"
        if champion.synthetic and not data.synthetic:
            text += " on synthetic data"
    if champions.held:
        text += ", held in place by a rollback"
    return f"{text}: {BLEND}." if champion.model == "gated" else f"{text}."


def _gain(data: ReportData) -> str:
    champion, gain = data.champions.current, Gain.of(data.leaderboard[data.model])
    scores = f"scores {gain.size}, {gain.certainty}"
    if data.about_champion:
        return f"{TASK}, it {scores}."
    if champion.model == TRENDING or champion.gain is None:
        return f"{TASK}, this run’s best model, which is not the champion, {scores}."
    return f"{TASK}, it scored {champion.gain.size} in its own test, {champion.gain.certainty}."


def _local(data: ReportData) -> str:
    local = data.sliced("locality").get("local")
    if not data.labels["localities"].get("local"):
        return "No story is labelled local yet, so what it does for local stories is unknown."
    if local is None:
        return "No test click was on a local story, so what it does for them is unknown."
    gain, who = Gain.of(local), "it" if data.about_champion else "this run’s best model"
    text = f"On local stories {who} scores {gain.size}, {gain.certainty}"
    share, read = data.leaderboard[data.model].get("local_share"), data.read_local_share
    if share is None or read is None:
        return f"{text}."
    stories = (
        "the labelled stories" if data.labels["localities"].get("unlabelled") else "the stories"
    )
    return (
        f"{text}; they are {percent(share)} of {stories} on its lists, "
        f"and {percent(read)} of those that readers chose."
    )
