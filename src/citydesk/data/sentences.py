"""Sentence embeddings, where a user names a model."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from citydesk.data.arrays import Array
from citydesk.errors import CitydeskError


def embed(texts: Sequence[str], model: str) -> Array:
    """One vector of length 1 for each text."""
    return _load(model).encode(list(texts), normalize_embeddings=True, show_progress_bar=False)


@cache
def _load(model: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(model)
    except ImportError:
        raise CitydeskError(
            "A sentence model needs an extra. In citydesk's folder: pip install '.[sentences]'."
        ) from None
    except OSError, ValueError:
        raise CitydeskError(
            f"The sentence model {model!r} could not be loaded. "
            "Name a folder, or a model on the Hugging Face Hub."
        ) from None
