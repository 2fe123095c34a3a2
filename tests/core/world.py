"""Small logs, and ways to put questions to experts and models."""

import importlib
import inspect
import pkgutil

import numpy as np
import pandas as pd

import citydesk.experts
from citydesk.data.catalogue import Catalogue
from citydesk.data.synthetic import newspaper
from citydesk.data.synthetic.settings import SyntheticSettings
from citydesk.evaluation.replay import features_at
from citydesk.experts.expert import Expert
from citydesk.experts.settings import ExpertSettings, SASRecSettings
from citydesk.fusion.features import FeatureExtractor, Features
from citydesk.fusion.fusion import MeanRank
from citydesk.recommender.ranker import About, Ranker, baselines
from citydesk.recommender.recommender import Recommender
from citydesk.stream.component import Component
from citydesk.stream.retrieval import Retriever
from citydesk.stream.stream import Stream

START = pd.Timestamp("2020-03-02", tz="UTC")
CONTEXT = ExpertSettings().context
KNOWN_BEFORE_THE_CLICK = ("region", "device")
SMALL = SASRecSettings(dimension=16, blocks=1, length=10, epochs=1)

for module in pkgutil.walk_packages(citydesk.experts.__path__, "citydesk.experts."):
    importlib.import_module(module.name)
EXPERT_KINDS = sorted(
    name
    for name, kind in Component.kinds.items()
    if issubclass(kind, Expert)
    and kind.__module__.startswith("citydesk.experts.")
    and not inspect.isabstract(kind)
)


def at(**offset):
    return START + pd.Timedelta(**offset)


def micro(moment):
    return moment.value // 1000


def awkward_newspaper():
    """Five days in which times tie, at midnight too, and articles lack a date or a row."""
    clicks, articles = newspaper(SyntheticSettings(scale=0.4, days=5, audience=1.2))
    shift = START - clicks["time"].min().floor("D")
    referrers = np.random.default_rng(0).choice(["search", "social", "home", ""], len(clicks))
    clicks = clicks.astype({"reader_id": "str", "article_id": "str"}).assign(
        time=(clicks["time"] + shift).dt.floor("2min"), referrer=referrers
    )
    for day in range(1, 5):
        first = clicks["time"].searchsorted(at(days=day))
        clicks.loc[first : first + 4, "time"] = at(days=day)
    published = (articles["published_at"] + shift).dt.floor("2min")
    articles = articles.assign(published_at=published.mask(articles.index % 7 == 0))
    return clicks, articles[articles.index % 19 != 0].reset_index(drop=True)


def clicks_of(*rows):
    """From (reader, article, minutes after the start)."""
    frame = pd.DataFrame(rows, columns=["reader_id", "article_id", "time"])
    return frame.assign(time=START + pd.to_timedelta(frame["time"], unit="min"))


def without_ids(clicks):
    """As a box records them: each view is a reader, with the story before as history only."""
    earlier = clicks.groupby("reader_id")["article_id"].shift()
    views = clicks.assign(view=np.arange(len(clicks)), history_only=False)
    views["reader_id"] = "view:" + views["view"].astype("str")
    before = views.assign(
        article_id=earlier,
        time=views["time"] - pd.Timedelta(minutes=1),
        referrer="",
        history_only=True,
    )[earlier.notna() & (earlier != clicks["article_id"])]
    return pd.concat([before, views]).sort_values("time", kind="stable", ignore_index=True)


def every_expert(given):
    """{kind: experts}: those that are given, and one with its defaults of each other kind."""
    return {
        kind: [e for e in given if type(e).__name__ == kind] or [Component.kinds[kind]()]
        for kind in EXPERT_KINDS
    }


def recommender(extractor, fusion, articles=None, context=(), **about):
    """With the baselines, before any click."""
    own = FeatureExtractor.of(extractor.components, context)
    ranker = Ranker(own, fusion, About(fusion=type(fusion).__name__, **about))
    return Recommender(Stream(Catalogue(articles), context), {"": ranker} | baselines())


def untrained(*experts, articles=None, context=(), fusion=MeanRank):
    """A recommender that needs no training: by default, the mean rank of these experts."""
    extractor = FeatureExtractor(Retriever(), experts)
    return recommender(extractor, fusion(extractor.signals), articles, context)


def replayed(log, rows, extractor):
    """The features of the questions at these rows, from empty state."""
    return Features.concatenate([features for features, _ in features_at(log, rows, extractor)])


class GivenCandidates:
    """Has experts score these candidates, where a retriever would choose them."""

    holds_readers = False

    def __init__(self, expert, candidates):
        self.extractor, self.waiting = FeatureExtractor(None, [expert]), candidates

    def replay(self, batch):
        own, self.waiting = np.split(self.waiting, [len(batch.asked)])
        return self.extractor.score(batch, np.ascontiguousarray(own, np.int32)).scores


def scored(expert, log, rows, candidates):
    """[signal, question, position]: the expert's scores of given candidates, from empty state."""
    played = Stream.before(log).play(log, [GivenCandidates(expert.fresh(), candidates)], rows)
    return np.concatenate([scores for _, (scores,) in played], axis=1)


def ask_now(stream, readers, log):
    """A question from each reader, with the context of the log's last clicks."""
    now, context = np.full(len(readers), stream.newest + 1), log.context[-len(readers) :]
    return stream.ask(np.array(readers, np.int32), now, context)


def whole_catalogue(log, questions):
    return np.tile(np.arange(len(log.catalogue), dtype=np.int32), (questions, 1))


def assert_close(ours, theirs, **options):
    """Up to the rounding of float32 products, which varies with the size of a batch."""
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4, **options)


def assert_same_lists(ours, theirs):
    """The same articles with the same scores. Those that all but tie may swap."""
    assert len(ours) > 0
    assert_close(ours["score"], theirs["score"])
    keys = [column for column in ("reader_id", "article_id") if column in ours]
    ours, theirs = (frame.set_index(keys)["score"].sort_index() for frame in (ours, theirs))
    assert ours.index.equals(theirs.index)
    assert_close(ours, theirs)


def all_lists(model, readers):
    """Every article on offer, scored for each reader."""
    return model.recommend_many(readers, k=10_000)
