"""The sections of params.yaml that steer the platform, not the models."""

import re
from ipaddress import ip_network
from typing import Annotated, Any, Self
from urllib.parse import parse_qs, urlsplit

from pydantic import Field, field_validator, model_validator

from citydesk.settings import Settings

Choices = Annotated[list[bool | int | float | str], Field(min_length=1)]
GATED = "gated."  # in tuning.space, before a setting of the gated ranker
_HOST = re.compile(r"(?:https?://)?(?:[\w.-]+|\[[\da-f:]+\])(?::\d+)?/?")


class ValidationSettings(Settings):
    """Checks on the data, before any training."""

    drift: float = Field(
        0.1, gt=0, le=1, description="A share that moves this far from the train window's is drift"
    )
    divergence: float = Field(
        0.25, gt=0, description="So is a mix with this Kullback-Leibler divergence from it"
    )
    stop_on_drift: bool = Field(False, description="Whether drift stops the run, or is reported")
    steady_share: float = Field(
        0.01, gt=0, le=1, description="What has this share on most days may not vanish"
    )
    unknown_jump: float = Field(
        0.25, gt=0, le=1, description="The most that the share of unknown articles may rise"
    )
    least_volume: float = Field(
        0.1,
        ge=0,
        le=1,
        description="The least share of a usual day's clicks that a recent day may have",
    )


class Range(Settings):
    """Numbers to search between."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("low must not exceed high, and must be above 0 on a log scale")
        return self


class TuningSettings(Settings):
    """Optuna's searches over the settings of SASRec and of the gated ranker."""

    trials: int | None = Field(
        None, ge=0, description="SASRec's trials in the pipeline. null: 4, or none on a small log"
    )
    gated_trials: int = Field(0, ge=0, description="The gated ranker's trials in the pipeline")
    jobs: int = Field(2, ge=1, description="Trials that run side by side, in rounds of this size")
    space: dict[str, Range | Choices] = Field(
        default={
            "learning_rate": Range(low=0.001, high=0.02, log=True),
            "dropout": Range(low=0.0, high=0.3),
            "weight_decay": Range(low=0.001, high=0.3, log=True),
            "dimension": [32, 64],
            "blocks": [1, 2],
            "batch": [8, 16, 32],
            "epochs": Range(low=1, high=4),
            "gated.learning_rate": Range(low=0.002, high=0.02, log=True),
            "gated.weight_decay": Range(low=0.05, high=3.0, log=True),
            "gated.width": [16, 32, 64],
            "gated.batch": [64, 128, 256],
            "gated.epochs": Range(low=2, high=8),
        },
        description="A range or choices for settings of experts.sasrec, and of fusion.gated",
    )

    def of_sasrec(self, trials: int) -> Self:
        space = {name: own for name, own in self.space.items() if not name.startswith(GATED)}
        return self.model_copy(update={"space": space, "trials": trials})

    def of_gated(self) -> Self:
        own = (name for name in self.space if name.startswith(GATED))
        space = {name.removeprefix(GATED): self.space[name] for name in own}
        return self.model_copy(update={"space": space, "trials": self.gated_trials})

    @field_validator("space", mode="before")
    @classmethod
    def _flattened(cls, space: Any) -> Any:
        """`-S tuning.space.gated.width=...` makes a section of the prefix."""
        if not isinstance(space, dict) or not isinstance(nested := space.get("gated"), dict):
            return space
        rest = {name: own for name, own in space.items() if name != "gated"}
        return rest | {f"{GATED}{name}": own for name, own in nested.items()}


class TrackingSettings(Settings):
    """MLflow."""

    uri: str | None = Field(
        None, description="An MLflow server. null: mlruns/. MLFLOW_TRACKING_URI overrides both"
    )
    experiment: str = Field("citydesk", min_length=1, description="The experiment for the runs")
    model: str = Field(
        "citydesk", pattern=r"^[\w-][\w.-]*$", description="The model's name in the registry"
    )

    @field_validator("uri")
    @classmethod
    def _holds_no_password(cls, uri: str | None) -> str | None:
        if urlsplit(uri or "").password:
            raise ValueError("params.yaml is committed: set MLFLOW_TRACKING_PASSWORD instead")
        return uri


class ServingSettings(Settings):
    """The HTTP service and its store."""

    store: str | None = Field(
        None, description="A PostgreSQL URL without its password. Empty: SQLite in .citydesk/."
    )
    keep_days: float = Field(
        90, gt=0, le=36_500, description="Days after its arrival that the store deletes a click."
    )
    train_on_store: bool = Field(
        True, description="Train on the store's clicks and articles as well as on the files."
    )
    retrain: bool = Field(
        False, description="Run as soon as there are enough clicks, when they double, and nightly."
    )
    champion_seconds: float = Field(
        5, gt=0, description="Seconds between two looks at the registry for a new champion."
    )
    feed: str | None = Field(
        None,
        description="A feed or a WordPress address to poll. Empty: data.articles, if an address.",
    )
    feed_seconds: float = Field(60, gt=0, description="Seconds between two polls of the feed.")
    hosts: list[str] = Field(
        [], description="Hosts of the stories' pages, like example.com, if the feed is not there."
    )
    origins: list[str] = Field(
        [], description="The sites that may show the box. Empty: those of the feed and the hosts."
    )
    proxies: list[str] = Field(
        [], description="Addresses or networks of the proxies whose X-Forwarded-For is believed."
    )

    @property
    def sites(self) -> list[str]:
        return [with_scheme(host) for host in self.hosts]

    @field_validator("proxies")
    @classmethod
    def _are_networks(cls, proxies: list[str]) -> list[str]:
        for proxy in proxies:
            try:
                ip_network(proxy)
            except ValueError:
                raise ValueError(
                    f"{proxy!r} is no address. Write 127.0.0.1 or 10.0.0.0/8"
                ) from None
        return proxies

    @field_validator("hosts", "origins")
    @classmethod
    def _are_hosts(cls, hosts: list[str]) -> list[str]:
        for host in hosts:
            if not _HOST.fullmatch(host):
                raise ValueError(f"{host!r} is no host. Write example.com or http://localhost:8000")
        return hosts

    @field_validator("store")
    @classmethod
    def _holds_no_password(cls, url: str | None) -> str | None:
        parts = urlsplit(url or "")
        if parts.password or "password" in parse_qs(parts.query):
            raise ValueError("params.yaml is committed and logged: put the password in PGPASSWORD")
        return url


def with_scheme(host: str) -> str:
    is_loopback = host.startswith(("localhost", "127.", "[::1]"))
    return host if "://" in host else f"{'http' if is_loopback else 'https'}://{host}"
