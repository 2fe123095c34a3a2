"""An article's first words as numbers, in any language and with no vocabulary to store."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

from citydesk.data.sentences import embed
from citydesk.labels.terms import TermMatcher, words

BLOCK_WIDTH = 2**17  # columns in each of the four blocks of features
MAX_WORDS = 50
MAX_CHARACTERS = 400
BLOCK_WEIGHTS = (1.0, 0.75, 0.5, 0.3)
SENTENCE_WEIGHT = 0.7
_PUNCTUATION = "-–:?«“"

_CHAR_NGRAMS = HashingVectorizer(
    analyzer="char_wb",
    ngram_range=(2, 5),
    n_features=BLOCK_WIDTH,
    norm=None,
    alternate_sign=False,
    dtype=np.float32,
)
_HASHER = FeatureHasher(BLOCK_WIDTH, input_type="string", alternate_sign=False, dtype=np.float32)


class TokenizedArticle(NamedTuple):
    words: list[str]
    punctuation: list[str]  # of the headline: a quote or a question is a kind of story

    def masked(self, terms: TermMatcher) -> TokenizedArticle:
        return TokenizedArticle(terms.mask(self.words), self.punctuation)


def tokenize(articles: pd.DataFrame) -> list[TokenizedArticle]:
    columns = (articles[name].str[:MAX_CHARACTERS] for name in ("title", "subtitle", "body"))
    return [
        TokenizedArticle(
            words(f"{title} {subtitle} {body}"[:MAX_CHARACTERS])[:MAX_WORDS],
            [mark for mark in _PUNCTUATION if mark in title],
        )
        for title, subtitle, body in zip(*columns, strict=True)
    ]


def _word_shape(word: str) -> str:
    """Names and numbers are rarely seen twice, but "in <Name>" is."""
    if word[0].isupper():
        return "<ABC>" if len(word) > 1 and word.isupper() else "<Name>"
    return "<9>" if word[0].isdigit() else word


def _char_ngrams(word_lists: list[list[str]]) -> sparse.csr_matrix:
    """Each distinct word is cut into n-grams once, which is many times faster than each use."""
    every = np.array([word for row in word_lists for word in row], dtype=object)
    codes, distinct = pd.factorize(every)
    starts = np.cumsum([0, *map(len, word_lists)])
    shape = (len(word_lists), len(distinct) + 1)
    uses = sparse.csr_matrix((np.ones(len(codes), np.float32), codes, starts), shape)
    return uses @ _CHAR_NGRAMS.transform([*distinct, ""])


def _count_features(texts: list[TokenizedArticle]) -> list[sparse.csr_matrix]:
    """Character n-grams of words and of names, word bigrams, and where names and numbers stand."""
    forms = [
        ["<start>", *map(str.lower, text.words[:1]), *map(_word_shape, text.words[1:])]
        for text in texts
    ]
    shapes = (
        [*text.punctuation, *(unit for a, b in pairwise(row) if b[0] == "<" for unit in (b, a + b))]
        for text, row in zip(texts, forms, strict=True)
    )
    return [
        _char_ngrams([text.words for text in texts]),
        _char_ngrams([[word for word in text.words[1:] if word[0].isupper()] for text in texts]),
        _HASHER.transform(map(" ".join, pairwise(row)) for row in forms),
        _HASHER.transform(shapes),
    ]


def feature_matrix(
    texts: list[TokenizedArticle], idf: NDArray[np.float32] | None, sentence_model: str | None
) -> tuple[sparse.csr_matrix, NDArray[np.float32]]:
    """TF-IDF by block, and the inverse document frequencies: those given, or else these texts'."""
    blocks = _count_features(texts)
    if idf is None:
        uses = np.array([np.bincount(block.indices, minlength=BLOCK_WIDTH) for block in blocks])
        idf = (np.log((1 + len(texts)) / (1 + uses)) + 1).astype(np.float32)
    for block, weights in zip(blocks, idf, strict=True):
        block.data = (1 + np.log(block.data)) * weights[block.indices]
    blocks = [normalize(block) * share for block, share in zip(blocks, BLOCK_WEIGHTS, strict=True)]
    if sentence_model:
        vectors = embed([" ".join(text.words) for text in texts], sentence_model)
        blocks.append(sparse.csr_matrix(SENTENCE_WEIGHT * vectors))
    return sparse.hstack(blocks, format="csr"), idf
