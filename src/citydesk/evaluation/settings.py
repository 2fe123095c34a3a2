"""The replay's settings."""

from pydantic import Field

from citydesk.settings import Settings


class EvaluationSettings(Settings):
    questions: int = Field(
        10_000, ge=10, description="The most questions asked in the validation and the test window"
    )
