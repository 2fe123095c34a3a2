"""The `labels` section of params.yaml."""

from typing import Annotated, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from citydesk.settings import Settings

Step = Literal["editors", "keywords", "llm", "classifier"]
LocalScope = Literal["town", "region", "country"]
TextField = Literal["title", "subtitle", "body"]
LocalityLabel = Literal["local", "nonlocal"]
RuleKey = Annotated[str, BeforeValidator(str)]  # YAML reads the section 141 as a number

STEPS: tuple[Step, ...] = get_args(Step)
LABELS: tuple[str, str] = get_args(LocalityLabel)
KEY_VARIABLE = "CITYDESK_LLM_KEY"


class EditorSettings(Settings):
    """Labels that follow from where an article is filed."""

    sections: dict[RuleKey, LocalityLabel] = Field(
        {}, description="Category, subcategory or category/subcategory to local or nonlocal."
    )
    tags: dict[RuleKey, LocalityLabel] = Field({}, description="Tag to local or nonlocal.")
    url_folders: dict[RuleKey, LocalityLabel] = Field(
        {}, description="Folder of the URL, such as news/world, to local or nonlocal."
    )


class KeywordSettings(Settings):
    """The terms in labelling/keywords.csv, and place names."""

    fields: tuple[TextField, ...] = Field(
        ("title", "subtitle"),
        min_length=1,
        description="Where to look, in order. The first field with a term in it decides.",
    )
    gazetteer: bool = Field(True, description="Add the names of places near and far from home.")
    radius_km: float | None = Field(
        None, gt=0, description="How far local reaches. Unset: 20 for a town, 120 for a region."
    )


class LLMSettings(Settings):
    """Off until a server is named. Its key is read from CITYDESK_LLM_KEY."""

    model_config = ConfigDict(hide_input_in_errors=True)  # a key may have been pasted in

    url: str | None = Field(
        None, description="An OpenAI-compatible server, such as http://localhost:11434/v1."
    )
    model: str | None = Field(None, description="The model's name on that server.")
    connections: int = Field(8, ge=1, le=256, description="Requests in flight at once.")
    timeout_seconds: float = Field(120, gt=0, description="How long to wait for one answer.")
    retries: int = Field(4, ge=0, description="Further tries after a time-out, a 429 or a 5xx.")
    context_tokens: int = Field(
        4096, ge=1024, description="The server's context. Articles are shortened to fit it."
    )
    max_tokens: int = Field(48, ge=1, description="The longest answer.")
    reasoning_effort: str | None = Field(
        None, description="Passed to reasoning models. On Ollama, 'none' turns reasoning off."
    )
    audit: int = Field(
        200, ge=0, description="Articles with an editor's label that are asked too, as a check."
    )
    max_same_share: float = Field(
        0.95, gt=0.5, le=1, description="Stop if a larger share of the answers is one label."
    )

    @model_validator(mode="after")
    def _server_and_model(self) -> Self:
        if bool(self.url) != bool(self.model):
            raise ValueError("name both the LLM's url and its model, or neither")
        parts = urlsplit(self.url or "http://localhost")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("write the url like http://localhost:11434/v1")
        if "@" in parts.netloc or parts.query:
            raise ValueError(f"the url may hold no password or query; a key goes in {KEY_VARIABLE}")
        return self


class ClassifierSettings(Settings):
    """Learns from the labels that the other steps found."""

    min_examples: int = Field(30, ge=10, description="Labels of each kind needed to train.")
    min_balanced_accuracy: float = Field(
        0.55, ge=0.5, le=1, description="What it must reach on held-out labels to be used."
    )
    min_confidence: float = Field(
        0.5, ge=0.5, lt=1, description="A less confident guess leaves the article unlabelled."
    )
    sentence_model: str | None = Field(
        None, description="A sentence-transformers model to add. Needs citydesk[sentences]."
    )


class LabelSettings(Settings):
    """Which articles are local. Each takes the first answer that it gets."""

    model_config = ConfigDict(hide_input_in_errors=True)

    home: str | None = Field(None, description='The home town, such as "Trondheim, Norway".')
    scope: LocalScope = Field("region", description="What local means: town, region or country.")
    steps: tuple[Step, ...] = Field(
        STEPS, min_length=1, description="Which of editors, keywords, llm and classifier may label."
    )
    editors: EditorSettings = Field(default_factory=EditorSettings)
    keywords: KeywordSettings = Field(default_factory=KeywordSettings)
    llm: LLMSettings = Field(default_factory=LLMSettings)
    classifier: ClassifierSettings = Field(default_factory=ClassifierSettings)
    doubtful: int = Field(200, ge=0, description="Articles in the list for an editor to check.")
