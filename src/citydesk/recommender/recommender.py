"""Rankers with their live state: what `citydesk.load` returns."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from citydesk.data import tables
from citydesk.data.arrays import Array
from citydesk.data.catalogue import Catalogue
from citydesk.data.tables import NEVER, as_text
from citydesk.editorial.editorial import Editorial, EditorialFile
from citydesk.errors import CitydeskError
from citydesk.fusion.features import Features
from citydesk.fusion.ranking import Ranking, ranking
from citydesk.networks import one_thread
from citydesk.recommender.explain import explain as explanation
from citydesk.recommender.intake import ClicksAdd, Intake
from citydesk.recommender.ranker import BASELINES, About, Ranker
from citydesk.recommender.request import Ids, Request, id_list
from citydesk.recommender.state import SharedState
from citydesk.stream.retrieval import EVERYTHING
from citydesk.stream.stream import MOST_QUESTIONS, Stream

Moment: TypeAlias = pd.Timestamp | datetime | str | None
FEWEST_CANDIDATES = 30  # of a narrow request, so that ranking has a choice


class Recommender:
    """Not thread-safe: call it from one thread at a time."""

    def __init__(
        self, stream: Stream, rankers: Mapping[str, Ranker], clicks_add: ClicksAdd = "ids"
    ) -> None:
        """The first ranker answers unless a request names another."""
        self.stream, self.state = stream, SharedState(stream, rankers)
        self.intake = Intake(self.state, clicks_add)
        self.waiting = self.intake.waiting
        self.default = next(iter(rankers))
        self.checksum = ""  # of the bundle that it was loaded from
        self.store_version = ""  # of the store that the log which it was given includes
        self.last_publication = -NEVER  # of what was posted to the project's service
        self.editorial: Editorial | EditorialFile | None = None
        self.load_ranker: Callable[[str], Ranker] | None = None  # by a version's number or alias

    def ranker(self, name: str | None = None) -> Ranker:
        """A registered version is loaded when it is first asked for."""
        name = name or self.default
        if name not in self.state.rankers:
            if self.load_ranker is None:
                raise CitydeskError(
                    f"There is no ranker '{name}'. Use {', '.join(BASELINES)}. A registered "
                    "version needs a model that was loaded in a project, or from a registry."
                )
            with self.state.adding(name, self.load_ranker(name)) as backfill:
                backfill()
        return self.state.rankers[name]

    @property
    def about(self) -> About:
        return self.ranker().about

    @property
    def context(self) -> tuple[str, ...]:
        """The columns that the default ranker reads. The stream may keep more, for others."""
        own = self.ranker().extractor.context
        return self.stream.context if own is None else own

    @property
    def catalogue(self) -> Catalogue:
        return self.stream.catalogue

    @property
    def newest(self) -> int:
        return self.stream.newest

    @property
    def as_of(self) -> int:
        return self.stream.as_of

    @property
    def reader_ids(self) -> list[str]:
        return [name for name in self.stream.readers.names if name]

    def fresh(self) -> "Recommender":
        """The same weights and articles, before any click."""
        names = dict.fromkeys([self.default, *self.state.rankers])
        stream = Stream(self.catalogue.unobserved(), self.stream.context)
        rankers = {name: self.state.rankers[name].fresh() for name in names}
        return Recommender(stream, rankers, self.intake.clicks_add)

    def add_articles(self, articles: pd.DataFrame) -> None:
        """A known id is updated. Columns that are left out stay as they were."""
        self.intake.add_articles(articles)

    def withdraw(self, article_ids: Ids) -> None:
        """Recommend these no more, even if they have yet to arrive."""
        self.intake.withdraw(filter(None, id_list(article_ids)))

    def restore(self, article_ids: Ids) -> None:
        """Undo their withdrawal."""
        self.intake.restore(id_list(article_ids))

    def forget(self, reader_ids: object) -> None:
        """Erase one reader's history, or several. Their clicks stay in the nameless counts."""
        self.waiting.forget(ids := id_list(reader_ids))
        self.stream.forget(ids, self.state.consumers)

    def observe(self, clicks: pd.DataFrame) -> None:
        """Take in clicks: reader_id, article_id, time, and any context columns."""
        self.intake.observe(clicks)

    def recommend(
        self,
        reader_id: object = None,
        k: int = 10,
        at: Moment = None,
        context: Mapping[str, object] | None = None,
        *,
        history: Ids | None = None,
        among: Ids | None = None,
        exclude: Ids | None = None,
        reading: object = None,
        category: str | None = None,
        locality: str | None = None,
        ranker: object = None,
        explain: bool = False,
    ) -> pd.DataFrame:
        """The best `k` published articles that the reader has not read."""
        filters = among, exclude, reading, category, locality
        request = Request(reader_id, k, context, history, *filters, as_text(ranker))
        moment = self._moment(_microseconds(at))
        ((articles, scores),) = self.rank_many([request], moment)
        answer = pd.DataFrame({"article_id": self._ids(articles), "score": scores}, copy=False)
        if explain and len(articles):
            listed = np.isin(np.arange(len(self.catalogue)), articles)
            features = self._features([request], moment, listed, len(articles))
            answer = answer.join(
                explanation(self.ranker(request.ranker).fusion, features, articles)
            )
        return answer

    def recommend_many(
        self,
        reader_ids: Ids | None = None,
        k: int = 10,
        at: Moment = None,
        *,
        ranker: object = None,
    ) -> pd.DataFrame:
        """A list for each reader, or for every known one: reader_id, rank, article_id, score."""
        ids = self.reader_ids if reader_ids is None else id_list(reader_ids)
        nothing, name = (np.empty(0, np.int32), np.empty(0)), as_text(ranker)
        lists = self.rank_many([Request(one, k, ranker=name) for one in ids], _microseconds(at))
        articles, scores = map(np.concatenate, zip(nothing, *lists, strict=True))
        lengths = np.array([len(listed) for listed, _ in lists], int)
        return pd.DataFrame(
            {
                "reader_id": pd.array(ids, dtype="str").repeat(lengths),
                "rank": np.arange(len(articles)) - (lengths.cumsum() - lengths).repeat(lengths) + 1,
                "article_id": self._ids(articles),
                "score": scores,
            }
        )

    @one_thread()
    def rank_many(self, requests: Sequence[Request], at: int | None = None) -> list[Ranking]:
        """Catalogue positions and scores for each request, scored together. `at` is in µs."""
        at, answers = self._moment(at), {}
        for name in dict.fromkeys(request.ranker for request in requests):
            own = [number for number, request in enumerate(requests) if request.ranker == name]
            for start in range(0, len(own), MOST_QUESTIONS):
                numbers = own[start : start + MOST_QUESTIONS]
                features = self._features([requests[n] for n in numbers], at, EVERYTHING, 0)
                scores = self.ranker(name).fusion.score(features)
                for number, *scored in zip(numbers, features.candidates, scores, strict=True):
                    answers[number] = self._list(requests[number], at, *scored)
        return [answers[number] for number in range(len(requests))]

    def _list(self, request: Request, at: int, candidates: Array, scores: Array) -> Ranking:
        """From the request's usual candidates, before any filter or rule."""
        ranked = partial(self._ranked, request, at, ranking(candidates, scores, candidates >= 0))
        if self.editorial is None:
            articles, scores = ranked(None, request.k)
        else:
            capped = request.category is None
            articles, scores = self.editorial.arrange(self.catalogue, at, request.k, ranked, capped)
        return articles[: request.k].copy(), scores[: request.k].copy()

    def _ranked(
        self, request: Request, at: int, pool: Ranking, mask: Array | None, n: int
    ) -> Ranking:
        """At least n articles within the mask and the request's filters, while they exist."""
        allowed = request.allowed(self.catalogue)
        if mask is not None:
            allowed = mask if allowed is None else allowed & mask
        if allowed is not None:
            pool = pool[0][allowed[pool[0]]], pool[1][allowed[pool[0]]]
            n = max(n, FEWEST_CANDIDATES, len(list(request.among or ())))
            n = min(n, int(np.count_nonzero(allowed)))
        if len(pool[0]) >= n:
            return pool
        features = self._features([request], at, EVERYTHING if allowed is None else allowed, n)
        candidates = features.candidates[0]
        listed = candidates >= 0 if allowed is None else (candidates >= 0) & allowed[candidates]
        return ranking(candidates, self.ranker(request.ranker).fusion.score(features)[0], listed)

    def _features(
        self, requests: Sequence[Request], at: int, allowed: Array, wanted: int
    ) -> Features:
        """The requests name one ranker."""
        stream, extractor = self.stream, self.ranker(requests[0].ranker).extractor
        readers = stream.readers.find([as_text(request.reader_id) for request in requests])
        context = [request.context_codes(stream.context) for request in requests]
        batch = stream.ask(readers, np.full(len(readers), at), np.array(context, np.int32))
        if any(request.history or request.reading is not None for request in requests):
            batch = batch.with_histories([r.just_read(self.catalogue) for r in requests])
        return extractor.replay(batch, allowed, wanted)

    def _moment(self, at: int | None) -> int:
        if at is None:
            latest = max(self.newest, self.last_publication)
            return latest + 1 if latest > -NEVER else tables.now()
        if at < self.newest:
            asked, newest = tables.timestamp(at), tables.timestamp(self.newest)
            raise CitydeskError(
                f"at is {asked}, before the newest click, {newest}. "
                "The model cannot unsee clicks: ask about a later time."
            )
        return max(at, self.newest + 1)

    def _ids(self, articles: Array) -> pd.api.extensions.ExtensionArray:
        names = self.catalogue.ids.names
        return pd.array([names[article] for article in articles.tolist()], dtype="str")


def _microseconds(at: Moment) -> int | None:
    if at is None:
        return None
    if isinstance(at, pd.Timestamp):
        return at.value // 1000
    moment = int(tables.microseconds(pd.Series([at], name="at"))[0])
    return None if moment == NEVER else moment
