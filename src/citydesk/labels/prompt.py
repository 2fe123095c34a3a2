"""What an LLM is asked about one article."""

import hashlib
import json
from functools import partial
from importlib.resources import files
from string import Template

import pandas as pd

from citydesk.errors import CitydeskError
from citydesk.labels.settings import LabelSettings

DEFAULT_TEMPLATE = files(__package__).joinpath("prompt.txt").read_text("utf-8")
AREAS = {
    "town": "the town of {}",
    "region": "{} or the region around it",
    "country": "the country of {}",
}
CHAT_TOKENS = 256  # for what a server puts around a message
MIN_ARTICLE_BYTES = 200


class PromptTemplate:
    def __init__(self, template: str, settings: LabelSettings) -> None:
        if not settings.home:
            raise CitydeskError("The LLM must be told what is local. Set labels.home, or --home.")
        area = AREAS[settings.scope].format(settings.home)
        self.version = hashlib.sha256(f"{template}\0{area}".encode()).hexdigest()[:12]
        self._fill = partial(Template(template).substitute, area=area)
        # No token is shorter than a byte, so this fits whatever the tokenizer and the script.
        context = settings.llm.context_tokens
        self._article_bytes = context - CHAT_TOKENS - len(self._fill(article="").encode())
        if self._article_bytes < MIN_ARTICLE_BYTES:
            raise CitydeskError(
                f"The prompt leaves no room for an article in {context} tokens. "
                "Shorten it, or raise labels.llm.context_tokens."
            )

    def render(self, articles: pd.DataFrame) -> list[str]:
        texts = articles[["title", "subtitle", "body"]].to_dict("records")
        return [self._fill(article=_shortened(fields, self._article_bytes)) for fields in texts]


def _shortened(texts: dict[str, str], limit: int) -> str:
    """In `limit` bytes. News puts what matters first, so the end goes."""
    texts = {name: text[:limit] for name, text in texts.items()}
    for name in reversed(texts):
        while texts[name] and (excess := len(_quoted(texts).encode()) - limit) > 0:
            texts[name] = texts[name][: -max(1, excess // 6)]  # 6: the most bytes a character
    return _quoted(texts)


def _quoted(texts: dict[str, str]) -> str:
    """One line that the article cannot break out of, even with a chat token like <|im_end|>."""
    return json.dumps(texts, ensure_ascii=False).replace("<", "\\u003c")
