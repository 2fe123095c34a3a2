"""Cut the log into its four windows, and check the data before anything is trained on it."""

import json
from dataclasses import asdict
from typing import Any

import pandas as pd

from citydesk.data.click_file import read_counted
from citydesk.data.tables import timestamp
from citydesk.data.windows import WINDOWS, cut_windows
from citydesk.errors import CitydeskError
from citydesk.files import write_atomically
from citydesk.pipelines.stage import stage
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.tracking.records import PARENT, Record, write_records
from citydesk.validation.shares import KINDS, WindowedClicks

DRIFTS_SHOWN = 3


@stage
def run(project: Project, params: Params) -> None:
    from citydesk.validation.checks import check_schema, check_windows

    clicks, articles = read_counted(project.clicks), pd.read_parquet(project.articles)
    checks = check_schema(clicks, articles)
    if problems := [problem for check in checks for problem in check.problems]:
        raise CitydeskError(problems[0])
    windowed = WindowedClicks.of(clicks, articles, cut_windows(clicks, params.windows))
    checks += check_windows(
        with_missing(clicks, articles, project, params) or windowed, params.validation
    )
    broken, drifts = (
        [problem for check in checks if check.severity == severity for problem in check.problems]
        for severity in ("broken", "drift")
    )
    if params.validation.stop_on_drift:
        remedy = "Raise validation.drift and .divergence, or turn validation.stop_on_drift off."
        broken += [f"{drift}\n{remedy}" for drift in drifts]

    results = {"format": 1, "passed": not broken, **describe(windowed)}
    results["checks"] = [asdict(check) | {"passed": not check.problems} for check in checks]
    write_atomically(project.validation, json.dumps(results, indent=2))
    if broken:
        raise CitydeskError(broken[0])
    write_atomically(project.windows, windowed.windows.model_dump_json(indent=2))
    sizes = {f"clicks_{name}": window["clicks"] for name, window in results["windows"].items()}
    report = project.validation.relative_to(project.root).as_posix()
    record = Record("", PARENT, metrics=sizes | {"drifts": len(drifts)}, artifacts=[report])
    write_records(project, "validate", [record])
    for name, window in results["windows"].items():
        print(f"{name:<10} {window['clicks']:>10,} clicks from {window['start']}")
    print("The export looks whole.", *(f"Drift: {d}" for d in drifts[:DRIFTS_SHOWN]), sep="\n")
    if len(drifts) > DRIFTS_SHOWN:
        print(f"{len(drifts) - DRIFTS_SHOWN} more drifts are in {report}.")


def with_missing(
    clicks: pd.DataFrame, articles: pd.DataFrame, project: Project, params: Params
) -> WindowedClicks | None:
    """With the clicks on stories that the table lacks, so that an outdated table is noticed."""
    if not project.missing_clicks.exists():
        return None
    missing = pd.read_parquet(project.missing_clicks).assign(article_id="")
    # Who made them is not kept, so each stands for a reader of its own.
    missing["reader_id"] = -1 - missing.index
    known = clicks.assign(reader_id=pd.factorize(clicks["reader_id"])[0])[missing.columns]
    both = pd.concat([known, missing]).sort_values("time", kind="stable")
    return WindowedClicks.of(both, articles, cut_windows(both, params.windows))


def describe(clicks: WindowedClicks) -> dict[str, Any]:
    windows = {}
    for name in WINDOWS:
        start, end = (f"{timestamp(edge):%Y-%m-%dT%H:%M:%SZ}" for edge in clicks.windows.span(name))
        windows[name] = {"start": start, "end": end, "clicks": len(clicks.window(name))}
    return {"windows": windows, "shares": {kind: clicks.shares(kind).to_dict() for kind in KINDS}}
