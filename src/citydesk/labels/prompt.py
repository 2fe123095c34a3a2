"""What an LLM is asked about one article."""

import hashlib
import json
from dataclasses import dataclass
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


def is_template(template: str) -> bool:
    try:
        return Template(template).substitute(area="", article="\0").count("\0") == 1
    except (KeyError, ValueError):
        return False


@dataclass(frozen=True)
class PromptTemplate:
    template: str
    area: str
    article_bytes: int

    @classmethod
    def of(cls, template: str, settings: LabelSettings) -> "PromptTemplate":
        if not settings.home:
            raise CitydeskError("The LLM must be told what is local. Set labels.home, or --home.")
        area, llm = AREAS[settings.scope].format(settings.home), settings.llm
        instructions = Template(template).substitute(area=area, article="")
        # No token is shorter than a byte, so this fits whatever the tokenizer and the script.
        article_bytes = llm.context_tokens - CHAT_TOKENS - len(instructions.encode())
        if article_bytes < MIN_ARTICLE_BYTES:
            raise CitydeskError(
                f"The prompt leaves no room for an article in {llm.context_tokens} tokens. "
                "Shorten it, or raise labels.llm.context_tokens."
            )
        return cls(template, area, article_bytes)

    @property
    def version(self) -> str:
        return hashlib.sha256(f"{self.template}\0{self.area}".encode()).hexdigest()[:12]

    def render(self, articles: pd.DataFrame) -> list[str]:
        template = Template(self.template)
        return [
            template.substitute(area=self.area, article=self._shortened(*texts))
            for texts in zip(articles["title"], articles["subtitle"], articles["body"], strict=True)
        ]

    def _shortened(self, title: str, subtitle: str, body: str) -> str:
        """News puts what matters first, so the end goes."""
        texts = {"title": title, "subtitle": subtitle, "body": body}
        texts = {name: text[: self.article_bytes] for name, text in texts.items()}
        for name in reversed(texts):
            while texts[name] and (excess := len(_quoted(texts).encode()) - self.article_bytes) > 0:
                texts[name] = texts[name][: -max(1, excess // 6)]  # 6: the most bytes a character
        return _quoted(texts)


def _quoted(texts: dict[str, str]) -> str:
    """One line that the article cannot break out of, even with a chat token like <|im_end|>."""
    return json.dumps(texts, ensure_ascii=False).replace("<", "\\u003c")
