"""The `compute` section of params.yaml."""

from typing import Literal

from pydantic import Field

from citydesk.settings import Settings


class ComputeSettings(Settings):
    """Where experts, trials and study rows run."""

    device: Literal["auto", "cpu", "cuda"] = Field(
        "auto", description="auto trains on a GPU where there is one. Or cpu, or cuda"
    )
    workers: int | None = Field(None, ge=1, description="Local processes. null: one for each core")
    scheduler: str | None = Field(
        None, description="A Dask scheduler to use instead, such as tcp://HOST:8786"
    )
