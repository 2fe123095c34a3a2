"""What the training stages read."""

from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from citydesk.data.click_file import read_clicks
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
    def read(cls, project: Project, params: Params) -> Inputs:
        log = Log.from_frames(
            read_clicks(project.clicks), pd.read_parquet(project.articles), params.experts.context
        )
        pa.default_memory_pool().release_unused()  # Arrow would keep what the frames took
        return cls(log, Windows.model_validate_json(project.windows.read_bytes()), params)
