"""The experts' settings."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from citydesk.data.context import REFERRER
from citydesk.settings import Settings

# These are known only once the reader has clicked, so they would give the answer away.
DESCRIBES_THE_ANSWER = ("refer", "read_time", "reading_time", "scroll", "article", "url")


class SASRecSettings(Settings):
    keyed_by: Literal["content", "id"] = Field(
        "content", description="id is the paper's model; content can also score a fresh article"
    )
    dimension: int = Field(64, ge=4, le=1024, description="Width of article and reader vectors")
    blocks: int = Field(2, ge=1, le=8, description="Self-attention blocks")
    attention_heads: int = Field(1, ge=1, description="Attention heads in each block")
    length: int = Field(50, ge=2, le=1000, description="How many of a reader's clicks it reads")
    dropout: float = Field(0.1, ge=0, lt=1, description="Dropout rate")
    loss: Literal["softmax", "bce"] = Field(
        "softmax", description="bce, with one negative, is the original loss"
    )
    negatives: int = Field(
        1024,
        ge=1,
        description="Keyed by id: articles in the softmax; a larger catalogue is sampled",
    )
    learning_rate: float = Field(0.004, gt=0, description="Peak of the one-cycle schedule")
    weight_decay: float = Field(0.01, ge=0, description="AdamW's weight decay")
    batch: int = Field(16, ge=1, description="Sequences of `length` clicks in a step")
    epochs: int = Field(2, ge=1, description="Passes over the training clicks")
    stop_after: int | None = Field(
        None, ge=1, description="End after this epoch of the schedule. A search sets its best one"
    )
    most_clicks: int = Field(300_000, ge=100, description="It trains on this many, the newest")
    sentence_model: str | None = Field(
        None, description="A sentence-transformers model that embeds headlines (extra: sentences)"
    )

    @model_validator(mode="after")
    def _heads_divide_dimension(self) -> Self:
        if self.dimension % self.attention_heads:
            raise ValueError("dimension must be a multiple of attention_heads")
        return self


class SKNNSettings(Settings):
    neighbours: int = Field(20, ge=1, description="The most similar sessions that vote")
    sample: int = Field(1000, ge=1, description="The most recent sessions that are compared")


class ExpertSettings(Settings):
    context: tuple[str, ...] = Field(
        ("region", "device", REFERRER),
        description="Click columns known before the click. referrer is read from earlier clicks",
    )
    sasrec: SASRecSettings = SASRecSettings()
    sknn: SKNNSettings = SKNNSettings()

    @field_validator("context")
    @classmethod
    def _known_before_the_click(cls, columns: tuple[str, ...]) -> tuple[str, ...]:
        for column in sorted({*columns} - {REFERRER}):
            name = column.casefold()
            if name in ("time", "reader_id") or any(w in name for w in DESCRIBES_THE_ANSWER):
                raise ValueError(f"'{column}' describes the click itself, so remove it")
        return columns
