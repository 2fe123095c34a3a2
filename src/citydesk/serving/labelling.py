"""Gives a locality to the articles that arrive between two runs."""

import asyncio
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

from citydesk.recommender.ranker import STARTER
from citydesk.serving.service import Service
from citydesk.store.articles import StoredArticle, article_table
from citydesk.store.rows import Writes

if TYPE_CHECKING:
    from citydesk.labels.labeller import Labeller

LABEL_BATCH = 50


class Labelling:
    def __init__(self, service: Service) -> None:
        self._service, self._project = service, service.project
        self._labeller: tuple[int, Labeller] | None = None
        self._labelled: tuple[str, int] | None = None

    async def label_new(self) -> None:
        live = self._service.live
        catalogue = live.model.catalogue
        state = live.version, catalogue.revision
        if state == self._labelled:
            return
        if waiting := await asyncio.to_thread(self._service.store.unlabelled, LABEL_BATCH):
            ids = [article["article_id"] for article in waiting]
            # An update that leaves the locality out must not replace the one from training.
            lacks = [code < 0 or not live.desk.under(code) for code in catalogue.ids.find(ids)]
            bare = list(compress(waiting, lacks))
            found = await asyncio.to_thread(self._labels, bare) if bare else {}
            labels = [{"article_id": name, "label": ""} | found.get(name, {}) for name in ids]
            await self._service.write(Writes(articles=labels))
        self._labelled = state

    def _labels(self, articles: list[StoredArticle]) -> dict[str, StoredArticle]:
        chain = self._project.labels / "chain"
        # A run of the pipeline takes the folder away for a while. The last chain serves till then.
        has_chain = chain.exists() and self._service.live.version != STARTER
        written = chain.stat().st_mtime_ns if has_chain else 0
        if self._labeller is None or written > self._labeller[0]:
            self._labeller = written, self._new_labeller(chain)
        labeller = self._labeller[1]
        labelled = labeller.label(article_table(articles).drop(columns="label"))
        return {
            name: {"label": label, "label_source": source, "doubt": doubt or None}
            for name, label, source, doubt in labeller.reasons(labelled).itertuples(index=False)
            if label
        }

    def _new_labeller(self, chain: Path) -> Labeller:
        from citydesk.labels.chain import label_by_rules
        from citydesk.labels.files import LabelFiles
        from citydesk.labels.labeller import Labeller

        if self._service.live.version != STARTER:
            return Labeller.load(chain)
        # The site's own texts show which place names are ordinary words too.
        articles = article_table(self._service.store.articles()).drop(columns="label")
        files = LabelFiles.read(self._project.root)
        return label_by_rules(articles, self._project.params.labels, files).labeller
