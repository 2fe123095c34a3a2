"""The `studies` section of params.yaml."""

from typing import Literal, Self

from pydantic import Field, model_validator

from citydesk.experts.settings import SASRecSettings, SKNNSettings
from citydesk.settings import Settings

ProtocolName = Literal["last_click", "time_split", "sampled"]


class StudySASRecSettings(SASRecSettings):
    """The paper's SASRec, where the search starts."""

    keyed_by: Literal["id"] = Field(
        "id", description="The paper's model knows articles by id alone"
    )
    negatives: int = Field(2048, ge=1, description="Articles in the softmax; more are sampled")
    learning_rate: float = Field(0.003, gt=0, description="Peak of the one-cycle schedule")
    weight_decay: float = Field(0.1, ge=0, description="AdamW's weight decay")
    epochs: int = Field(6, ge=1, description="Passes over the training clicks")
    most_clicks: int = Field(10**9, ge=100, description="Left to the study's own `clicks`")


class FusionStudySettings(Settings):
    """The 2025 paper: citydesk study fusion."""

    protocols: tuple[ProtocolName, ...] = Field(
        ("last_click", "time_split"), min_length=1, description="The first also gets the ablation"
    )
    clicks: int = Field(350_000, ge=1000, description="A longer log is cut to its newest clicks")
    questions: int = Field(5_000, ge=30, description="The most test questions")
    fusion_questions: int = Field(12_000, ge=30, description="The most that a fusion trains on")
    trials: int = Field(3, ge=1, description="Of the global SASRec's search. 1: no search")
    negatives: int = Field(100, ge=50, le=1000, description="Beside each target, under `sampled`")
    candidates: int = Field(
        128, ge=60, le=1000, description="Articles that the gated ranker scores"
    )
    ablation: bool = Field(True, description="Whether to find out where the gain comes from")
    flip_labels: float = Field(
        0.0, ge=0, le=1, description="Train again with this share of localities flipped"
    )
    sasrec: StudySASRecSettings = StudySASRecSettings()
    sknn: SKNNSettings = SKNNSettings()

    @model_validator(mode="after")
    def _each_protocol_once(self) -> Self:
        if len(set(self.protocols)) < len(self.protocols):
            raise ValueError("name each protocol once")
        return self


class LocalityStudySettings(Settings):
    """The 2022 paper: citydesk study locality."""

    clicks: int = Field(3_000_000, ge=1000, description="A longer log is cut to its newest clicks")
    questions: int = Field(10_000, ge=30, description="The most questions in each test set")
    subcategories: int = Field(3, ge=0, description="How many of each category's get rows")
    sknn: SKNNSettings = SKNNSettings()


class StudySettings(Settings):
    """The two papers' experiments. `citydesk run` does not run them."""

    fusion: FusionStudySettings = FusionStudySettings()
    locality: LocalityStudySettings = LocalityStudySettings()
