"""A trained model with its live state: what `citydesk.load` returns."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from citydesk.data import tables
from citydesk.data.arrays import Array
from citydesk.data.catalogue import Catalogue
from citydesk.data.context import context_code
from citydesk.data.log import Log, require_complete
from citydesk.data.tables import NEVER, as_text
from citydesk.data.vocabulary import Vocabulary
from citydesk.editorial.editorial import Editorial, EditorialFile
from citydesk.errors import CitydeskError
from citydesk.fusion.features import FeatureExtractor, Features
from citydesk.fusion.fusion import Fusion
from citydesk.fusion.ranking import TEXT, Ranking, as_frame, ranking
from citydesk.networks import one_thread
from citydesk.recommender.explain import explain as explanation
from citydesk.recommender.request import Ids, Request, id_list
from citydesk.settings import Settings
from citydesk.stream.events import EventBatch
from citydesk.stream.retrieval import EVERYTHING
from citydesk.stream.stream import MOST_QUESTIONS, Stream, with_histories

Moment: TypeAlias = pd.Timestamp | datetime | str | None
SHORTLIST = 30  # candidates that a narrow request gets at least, so that ranking has a choice


class About(Settings):
    fusion: str
    fitted_until: int = -NEVER  # no weight has seen a click from this time on
    data_hash: str = ""


class Recommender:
    """Not thread-safe: call it from one thread at a time."""

    def __init__(
        self,
        extractor: FeatureExtractor,
        fusion: Fusion,
        stream: Stream,
        context: tuple[str, ...],
        about: About,
    ) -> None:
        self.extractor, self.fusion, self.stream = extractor, fusion, stream
        self.context, self.about = context, about
        self.readers = Vocabulary()
        self.editorial: Editorial | EditorialFile | None = None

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
        return [name for name in self.readers.names if name]

    def fresh(self) -> "Recommender":
        """The same weights and articles, before any click."""
        stream = Stream(self.catalogue.unobserved())
        return Recommender(self.extractor.fresh(), self.fusion, stream, self.context, self.about)

    def add_articles(self, articles: pd.DataFrame) -> None:
        """A known id is updated. Columns that are left out stay as they were."""
        self.catalogue.update(articles)

    def withdraw(self, article_ids: Ids) -> None:
        """Never recommend these again."""
        codes = self.catalogue.codes(id_list(article_ids))
        self.catalogue.withdrawn[codes] = True

    def forget(self, reader_ids: object) -> None:
        """Erase one reader's history, or several. Their clicks stay in the nameless counts."""
        codes = self.readers.find(id_list(reader_ids))
        known = codes[codes >= 0].tolist()
        for reader in known:
            self.stream.reads.erase(reader)
        if known:
            self.readers.release(known)
            self.extractor.reread(self.stream)

    def observe(self, clicks: pd.DataFrame) -> None:
        """Take in clicks: reader_id, article_id, time, and any context columns."""
        self._observe(Log.encode(clicks, self.catalogue, self.readers, self.context))

    def observe_arrays(
        self,
        reader_ids: Sequence[str],
        article_ids: Sequence[str],
        times: Sequence[int] | Array,
        context: Mapping[str, Sequence[str]],
    ) -> None:
        """`observe` without pandas, with times in microseconds."""
        moments = np.array(times, np.int64)
        require_complete(reader_ids, article_ids, moments)
        codes = np.full((len(moments), len(self.context)), -1, np.int32)
        for position, column in enumerate(self.context):
            if column in context:
                codes[:, position] = [context_code(column, value) for value in context[column]]
        reader, article = self.readers.add(reader_ids), self.catalogue.codes(article_ids)
        log = Log(reader, article, moments, codes, self.context, self.catalogue)
        self._observe(log.in_time_order())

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
        explain: bool = False,
    ) -> pd.DataFrame:
        """The best `k` published articles that the reader has not read."""
        request = Request(
            reader_id, k, context, history, among, exclude, reading, category, locality
        )
        moment = self._moment(_microseconds(at))
        ((articles, scores),) = self.rank_many([request], moment)
        answer = as_frame(self._ids(articles), scores)
        if explain and len(articles):
            listed = np.isin(np.arange(len(self.catalogue)), articles)
            features = self._sheet([request], moment, listed, len(articles))
            answer = answer.join(explanation(self.fusion, features, articles))
        return answer

    def recommend_many(
        self, reader_ids: Ids | None = None, k: int = 10, at: Moment = None
    ) -> pd.DataFrame:
        """A list for each reader, or for every known one: reader_id, rank, article_id, score."""
        ids = self.reader_ids if reader_ids is None else id_list(reader_ids)
        nothing = np.empty(0, np.int32), np.empty(0)
        lists = self.rank_many([Request(one, k) for one in ids], _microseconds(at))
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
        at, answers = self._moment(at), []
        for request, pool in zip(requests, self._pools(requests, at), strict=True):
            ranked = partial(self._ranked, request, at, pool)
            if self.editorial is None:
                articles, scores = ranked(None, request.k)
            else:
                capped = request.category is None
                articles, scores = self.editorial.arrange(
                    self.catalogue, at, request.k, ranked, capped
                )
            answers.append((articles[: request.k].copy(), scores[: request.k].copy()))
        return answers

    def _pools(self, requests: Sequence[Request], at: int) -> Iterator[Ranking]:
        """Each request's usual candidates, ranked, before any filter."""
        for start in range(0, len(requests), MOST_QUESTIONS):
            chunk = requests[start : start + MOST_QUESTIONS]
            features = self._sheet(chunk, at, EVERYTHING, 0)
            for candidates, scores in zip(
                features.candidates, self.fusion.score(features), strict=True
            ):
                yield ranking(candidates, scores, candidates >= 0)

    def _ranked(
        self, request: Request, at: int, pool: Ranking, mask: Array | None, n: int
    ) -> Ranking:
        """At least n articles within the mask and the request's filters, while they exist."""
        allowed = request.allowed(self.catalogue)
        if mask is not None:
            allowed = mask if allowed is None else allowed & mask
        if allowed is not None:
            pool = pool[0][allowed[pool[0]]], pool[1][allowed[pool[0]]]
            n = max(n, SHORTLIST, len(list(request.among or ())))
            n = min(n, int(np.count_nonzero(allowed)))
        if len(pool[0]) >= n:
            return pool
        features = self._sheet([request], at, EVERYTHING if allowed is None else allowed, n)
        candidates = features.candidates[0]
        listed = candidates >= 0 if allowed is None else (candidates >= 0) & allowed[candidates]
        return ranking(candidates, self.fusion.score(features)[0], listed)

    def _sheet(self, requests: Sequence[Request], at: int, allowed: Array, wanted: int) -> Features:
        return self.extractor.replay(self._questions(requests, at), allowed, wanted)

    def _questions(self, requests: Sequence[Request], at: int) -> EventBatch:
        readers = self.readers.find([as_text(request.reader_id) for request in requests])
        context = [request.context_codes(self.context) for request in requests]
        times = np.full(len(readers), at)
        batch = self.stream.ask(readers, times, np.array(context, np.int32), self.context)
        if any(request.history or request.reading is not None for request in requests):
            return with_histories(batch, [r.just_read(self.catalogue) for r in requests])
        return batch

    def _observe(self, log: Log) -> None:
        retired = False
        for batch in self.stream.play(log):
            self.extractor.replay(batch)
            if batch.new_day and batch.new_day.retired.any():
                self.extractor.reread(self.stream)
                retired = True
        if retired:
            counts = self.stream.reads.links.count[: len(self.readers)]
            self.readers.release(np.nonzero(counts == 0)[0].tolist())

    def _moment(self, at: int | None) -> int:
        if at is None:
            return self.newest + 1 if self.newest > -NEVER else tables.now()
        if at < self.newest:
            asked, newest = tables.timestamp(at), tables.timestamp(self.newest)
            raise CitydeskError(
                f"at is {asked}, before the newest click, {newest}. "
                "The model cannot unsee clicks: ask about a later time."
            )
        return max(at, self.newest + 1)

    def _ids(self, articles: Array) -> pd.api.extensions.ExtensionArray:
        names = self.catalogue.ids.names
        return pd.array([names[article] for article in articles.tolist()], dtype=TEXT)


def _microseconds(at: Moment) -> int | None:
    if at is None:
        return None
    if isinstance(at, pd.Timestamp):
        return at.value // 1000
    moment = int(tables.microseconds(pd.Series([at], name="at"))[0])
    return None if moment == NEVER else moment
