"""An article as the tokens that its vector is summed from."""

import re
from collections import Counter

import numpy as np
import torch
from torch import Tensor

from citydesk.data.arrays import Array, grown
from citydesk.data.catalogue import Catalogue
from citydesk.data.sentences import embed
from citydesk.data.tables import LOCALITIES
from citydesk.data.vocabulary import Vocabulary
from citydesk.experts.settings import SASRecSettings

FACTS, MOST_WORDS = 5, 12  # the id and four facts come first, then the headline's words
WORD = re.compile(r"\w{2,}")
FEWEST_ARTICLES, FEWEST_CLICKS = 3, 20  # for a word, and for an id beside content, to be learned


def tokens_of(catalogue: Catalogue, article: int, settings: SASRecSettings) -> list[str]:
    own = f"id={catalogue.ids.names[article]}"
    if settings.keyed_by == "id":
        return [own]
    code, locality = catalogue.category[article], LOCALITIES[catalogue.locality[article]]
    category = catalogue.categories.names[code] if code >= 0 else ""
    subcategory = catalogue.text["subcategory"][article]
    facts = [f"category={category}", f"locality={locality}", f"both={category}/{locality}"]
    words = dict.fromkeys(WORD.findall(catalogue.text["title"][article].casefold()))
    return [own, *facts, f"subcategory={subcategory}", *words]


def worth_learning(catalogue: Catalogue, clicked: Array, settings: SASRecSettings) -> list[str]:
    articles, clicks = np.unique(clicked, return_counts=True)
    described = [tokens_of(catalogue, article, settings) for article in articles.tolist()]
    fewest = 1 if settings.keyed_by == "id" else FEWEST_CLICKS
    ids = [tokens[0] for tokens, count in zip(described, clicks, strict=True) if count >= fewest]
    facts = dict.fromkeys(fact for tokens in described for fact in tokens[1:FACTS])
    words = Counter(word for tokens in described for word in tokens[FACTS:])
    return [*ids, *facts, *(word for word, count in words.items() if count >= FEWEST_ARTICLES)]


def sentence_width(settings: SASRecSettings) -> int:
    name = settings.sentence_model
    return embed([""], name).shape[1] if name and settings.keyed_by == "content" else 0


class ArticleTokens:
    """Looks an article's tokens up when it is first needed, and again if it has changed."""

    def __init__(self, tokens: tuple[str, ...], settings: SASRecSettings, sentence: int) -> None:
        self.vocabulary, self.settings = Vocabulary(tokens), settings
        has_words = any("=" not in token for token in tokens)
        width = 1 if settings.keyed_by == "id" else FACTS + MOST_WORDS * has_words
        self.tokens, self.shares = np.zeros((0, width), np.int32), np.zeros((0, width), np.float32)
        self.sentences, self.revised = np.zeros((0, sentence), np.float32), np.zeros(0, np.int64)

    def __call__(self, catalogue: Catalogue, articles: Array) -> tuple[Tensor, Tensor, Tensor]:
        if len(catalogue) > len(self.revised):
            for name in ("tokens", "shares", "sentences", "revised"):
                setattr(self, name, grown(getattr(self, name), len(catalogue), 0))
        stale = articles[self.revised[articles] != catalogue.revised[articles]]
        if len(stale):
            self._look_up(catalogue, np.unique(stale))
        rows = self.tokens[articles], self.shares[articles], self.sentences[articles]
        return tuple(map(torch.from_numpy, rows))  # type: ignore[return-value]

    def _look_up(self, catalogue: Catalogue, articles: Array) -> None:
        width, rows = self.tokens.shape[1], []
        for article in articles.tolist():
            codes = [self.vocabulary.get(t) for t in tokens_of(catalogue, article, self.settings)]
            known = codes[:FACTS] + [code for code in codes[FACTS:] if code >= 0]
            rows.append((known + [-1] * width)[:width])
        tokens = np.array(rows)
        shares = (tokens >= 0).astype(np.float32)
        shares[:, FACTS:] /= np.sqrt(shares[:, FACTS:].sum(1, keepdims=True).clip(1))
        self.tokens[articles], self.shares[articles] = tokens.clip(0), shares
        if self.sentences.shape[1] and (model := self.settings.sentence_model):
            titles = [catalogue.text["title"][article] for article in articles]
            vectors = embed(titles, model)
            self.sentences[articles] = vectors * np.array([bool(t) for t in titles])[:, None]
        self.revised[articles] = catalogue.revised[articles]
