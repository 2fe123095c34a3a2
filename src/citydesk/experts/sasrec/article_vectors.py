"""A trained network's article vectors, each kept until its article changes."""

import numpy as np

from citydesk.data.arrays import Array, grown
from citydesk.data.catalogue import Catalogue
from citydesk.experts.sasrec.network import SASRecNetwork
from citydesk.experts.sasrec.tokens import ArticleTokens


class ArticleVectors:
    """Only the articles that were asked for have a row, so an unread archive takes no room."""

    def __init__(self, network: SASRecNetwork, tokens: ArticleTokens) -> None:
        self._network, self._tokens = network, tokens
        self.table, self._used = np.zeros((1, network.tokens.shape[1]), np.float32), 1  # 0 is none
        self._rows, self._revised = np.zeros(0, np.int32), np.zeros(0, np.int64)

    def rows(self, catalogue: Catalogue, articles: Array) -> Array:
        """Where they lie in `table`, which this may replace by a larger one."""
        self._rows = grown(self._rows, len(catalogue), 0)
        self._revised = grown(self._revised, len(catalogue), 0)
        stale = articles[self._revised[articles] != catalogue.revised[articles]]
        if len(stale):
            self._compute(catalogue, np.unique(stale))
        return self._rows[articles]

    def of(self, catalogue: Catalogue, articles: Array) -> Array:
        rows = self.rows(catalogue, articles)
        return self.table[rows]

    def _compute(self, catalogue: Catalogue, articles: Array) -> None:
        new = articles[self._rows[articles] == 0]
        self._rows[new] = np.arange(self._used, self._used + len(new))
        self._used += len(new)
        self.table = grown(self.table, self._used, 0)
        vectors = self._network.articles(*self._tokens(catalogue, articles))
        self.table[self._rows[articles]] = vectors.numpy()
        self._revised[articles] = catalogue.revised[articles]
