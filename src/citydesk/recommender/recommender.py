"""Rankers with their live state: what `citydesk.load` returns."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.internals import create_dataframe_from_blocks

from citydesk.data import tables
from citydesk.data.arrays import Array
from citydesk.data.catalogue import Catalogue
from citydesk.data.tables import NEVER, as_text
from citydesk.editorial.editorial import NO_RULES, Editorial, EditorialFile
from citydesk.errors import CitydeskError
from citydesk.experts.related.headlines import Repeats
from citydesk.experts.related.index import text_index
from citydesk.fusion.features import Features
from citydesk.fusion.ranking import Ranking
from citydesk.ingest.frames import article_frame, click_frame
from citydesk.ingest.settings import SourceSettings
from citydesk.networks import one_thread
from citydesk.recommender.explain import explain as explanation
from citydesk.recommender.intake import ClicksAdd, Intake
from citydesk.recommender.listing import Listing
from citydesk.recommender.ranker import BASELINES, About, Ranker
from citydesk.recommender.request import Ids, Request, id_list, masks_of
from citydesk.recommender.saving import write_bundle
from citydesk.recommender.state import SharedState
from citydesk.stream.events import EventBatch
from citydesk.stream.reading import ReadingBatch, on_screen
from citydesk.stream.stream import MOST_QUESTIONS, Stream

type Moment = pd.Timestamp | datetime | str | None
TEXT = pd.StringDtype("pyarrow", np.nan)
ANSWER_COLUMNS = pd.Index(["article_id", "score"])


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
        # What `citydesk.fit` adds: how its frames were read, its results, and what its run said.
        self.source = SourceSettings()
        self.leaderboard: pd.DataFrame | None = None
        self.summary = ""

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

    def fresh(self) -> Recommender:
        """The same weights and articles, before any click."""
        names = dict.fromkeys([self.default, *self.state.rankers])
        stream = Stream(self.catalogue.unobserved(), self.stream.context)
        rankers = {name: self.state.rankers[name].fresh() for name in names}
        return Recommender(stream, rankers, self.intake.clicks_add)

    def save(self, folder: Path | str) -> None:
        """Write a bundle that `citydesk.load` opens. It holds nothing about any reader."""
        write_bundle(self.ranker(), self.state, self.intake, Path(folder).expanduser())

    def add_articles(self, articles: pd.DataFrame) -> None:
        """A known id is updated. Columns that are left out stay as they were."""
        self.intake.add_articles(article_frame(articles, self.source))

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
        self.intake.observe(click_frame(clicks, self.stream.context, self.source))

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
        max_age_hours: float | None = None,
        paywalled: bool = True,
        ranker: object = None,
        explain: bool = False,
    ) -> pd.DataFrame:
        """The best `k` published articles that the reader has not read."""
        filters = among, exclude, reading, category, locality
        request = Request(
            reader_id, k, context, history, *filters, as_text(ranker), max_age_hours, paywalled
        )
        moment = self._moment(_microseconds(at))
        ((articles, scores),) = self.rank_many([request], moment)
        # A third of the time that pd.DataFrame takes, which is a fifth of the whole answer's.
        blocks = [(self._ids(articles), np.array([0])), (scores[None], np.array([1]))]
        answer = create_dataframe_from_blocks(
            blocks, pd.RangeIndex(len(scores)), ANSWER_COLUMNS.view()
        )
        if explain and len(articles):
            listed = np.isin(np.arange(len(self.catalogue)), articles)
            extractor = self.ranker(request.ranker).extractor
            features = extractor.replay(self._ask([request], moment), listed, len(articles))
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
        max_age_hours: float | None = None,
        paywalled: bool = True,
        ranker: object = None,
    ) -> pd.DataFrame:
        """A list for each reader, or for every known one: reader_id, rank, article_id, score."""
        ids = self.reader_ids if reader_ids is None else id_list(reader_ids)
        ask = partial(
            Request, k=k, ranker=as_text(ranker), max_age_hours=max_age_hours, paywalled=paywalled
        )
        lists = self.rank_many(list(map(ask, ids)), _microseconds(at))
        nothing = np.empty(0, np.int32), np.empty(0)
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

    def features(self, request: Request, articles: Array, at: int) -> Features:
        """Of a request's usual candidates, and of these articles."""
        extractor = self.ranker(request.ranker).extractor
        usual = extractor.retrieve(batch := self._ask([request], self._moment(at)))
        return extractor.score(batch, _extended(usual, [np.setdiff1d(articles, usual)]))

    @one_thread()
    def rank_many(self, requests: Sequence[Request], at: int | None = None) -> list[Ranking]:
        """Catalogue positions and scores for each request, scored together. `at` is in µs."""
        at, answers = self._moment(at), dict[int, Ranking]()
        for name in dict.fromkeys(request.ranker for request in requests):
            own = [number for number, request in enumerate(requests) if request.ranker == name]
            for start in range(0, len(own), MOST_QUESTIONS):
                numbers = own[start : start + MOST_QUESTIONS]
                answers.update(
                    zip(numbers, self._lists([requests[n] for n in numbers], at), strict=True)
                )
        return [answers[number] for number in range(len(requests))]

    def _lists(self, requests: Sequence[Request], at: int) -> list[Ranking]:
        """The requests name one ranker."""
        ranker, batch = self.ranker(requests[0].ranker), self._ask(requests, at)

        def alone(request: Request) -> EventBatch:
            return self._ask([request], at) if len(requests) > 1 else batch

        shared = at, self.catalogue, ranker, (self.editorial or NO_RULES).current()
        own = zip(
            requests, masks_of(requests, self.catalogue, at), _repeats(ranker, batch), strict=True
        )
        listings = [
            Listing(request, *shared, allowed, repeats, partial(alone, request))
            for request, allowed, repeats in own
        ]
        candidates = usual = ranker.extractor.retrieve(batch)
        if ranker.fusion.ignores_further_candidates:
            further = list(map(Listing.further_candidates, listings, usual, strict=True))
            candidates = _extended(usual, further)
        scores = ranker.fusion.score(ranker.extractor.score(batch, candidates))
        rows = zip(listings, candidates, scores, strict=True)
        return [listing.finish(usual.shape[1], *scored) for listing, *scored in rows]

    def _ask(self, requests: Sequence[Request], at: int) -> EventBatch:
        """The requests' questions, with the context columns that their ranker reads."""
        stream, columns = self.stream, self.ranker(requests[0].ranker).extractor.context
        readers = stream.readers.find([as_text(request.reader_id) for request in requests])
        context = [request.context_codes(stream.context) for request in requests]
        batch = stream.ask(readers, np.full(len(readers), at), np.array(context, np.int32))
        if any(request.history or request.reading is not None for request in requests):
            batch = batch.with_histories([r.just_read(self.catalogue) for r in requests])
            reading = self.catalogue.find([as_text(request.reading) for request in requests])
            batch = ReadingBatch(batch.events, batch.catalogue, batch.context, reading=reading)
        return batch if columns is None else batch.with_context(columns)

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
        ids = pa.array([names[article] for article in articles.tolist()], pa.large_string())
        return pd.arrays.ArrowStringArray(ids, dtype=TEXT)


def _repeats(ranker: Ranker, batch: EventBatch) -> Sequence[Repeats | None]:
    if ranker.moves_repeats and (index := text_index(batch.catalogue)).has_text:
        return [Repeats(index.tables, article) for article in on_screen(batch)]
    return [None] * len(batch.asked)


def _extended(usual: Array, further: Sequence[Array]) -> Array:
    """Each row with its own further candidates, padded with -1."""
    width = usual.shape[1]
    if not (most := max(map(len, further))):
        return usual
    candidates = np.full((len(usual), width + most), -1, usual.dtype)
    candidates[:, :width] = usual
    for row, own in zip(candidates, further, strict=True):
        row[width : width + len(own)] = own
    return candidates


def _microseconds(at: Moment) -> int | None:
    if at is None:
        return None
    if isinstance(at, pd.Timestamp):
        return at.value // 1000
    moment = int(tables.microseconds(pd.Series([at], name="at"))[0])
    return None if moment == NEVER else moment
