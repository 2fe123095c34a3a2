"""What the training stages read."""

from dataclasses import dataclass

import pandas as pd

from citydesk.data.log import Log
from citydesk.data.windows import Windows
from citydesk.project.folder import Project
from citydesk.project.params import Params


@dataclass(frozen=True)
class Inputs:
    log: Log
    windows: Windows
    params: Params

    @classmethod
    def read(cls, project: Project, params: Params) -> "Inputs":
        clicks, articles = pd.read_parquet(project.clicks), pd.read_parquet(project.articles)
        log = Log.from_frames(clicks, articles, params.experts.context)
        return cls(log, Windows.model_validate_json(project.windows.read_bytes()), params)
