"""The fusions' settings."""

from typing import Literal

from pydantic import Field

from citydesk.settings import Settings

Family = Literal[
    "popularity",
    "timing",
    "transitions",
    "audiences",
    "vectors",
    "taste",
    "related",
    "sasrec",
    "segments",
]


class GatedSettings(Settings):
    questions: int = Field(120_000, ge=10, description="The most questions that it trains on")
    candidates: int = Field(
        40, ge=10, description="Of a question in training: the first, and a sample of the rest"
    )
    width: int = Field(32, ge=4, le=1024, description="Width of the hidden layers")
    epochs: int = Field(4, ge=1, description="Passes over the questions")
    batch: int = Field(64, ge=1, description="Questions in a step")
    learning_rate: float = Field(0.006, gt=0, description="Peak of the one-cycle schedule")
    weight_decay: float = Field(0.2, ge=0, description="AdamW's weight decay. Few clicks get more")
    head_start: float = Field(
        0.0, ge=0, description="Added to the score of the most-read story, to favour it"
    )
    without: tuple[Family, ...] = Field((), description="Families left out, for an ablation")


class MLPSettings(Settings):
    questions: int = Field(8_000, ge=10, description="The most questions that it trains on")
    width: int = Field(64, ge=4, le=1024, description="Width of the hidden layer")
    negatives: int = Field(20, ge=1, description="Sampled negatives for each click")
    epochs: int = Field(10, ge=1, description="Passes over the questions")
    learning_rate: float = Field(0.01, gt=0, description="Peak of the one-cycle schedule")


class FusionSettings(Settings):
    candidates: int = Field(80, ge=50, le=2000, description="Articles scored for each question")
    gated: GatedSettings = GatedSettings()
    mlp: MLPSettings = MLPSettings()
