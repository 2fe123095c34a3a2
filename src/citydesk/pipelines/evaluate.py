"""Replay every model, and bundle the best as it was evaluated."""

import json
from typing import Any

import pandas as pd

from citydesk.compute import parallel
from citydesk.data.spreadsheet import write_csv
from citydesk.evaluation.holdout import Holdout, beside_experts, beside_trending, replay_job
from citydesk.evaluation.leaderboard import BASELINE, RATIO_COLUMNS, leaderboard, slices
from citydesk.evaluation.questions import LIVE, PAGE_LOAD, PROTOCOLS
from citydesk.files import write_atomically
from citydesk.fusion.methods import FUSIONS
from citydesk.hashing import digest
from citydesk.pipelines.extractors import feature_extractors
from citydesk.pipelines.inputs import Inputs
from citydesk.pipelines.stage import stage
from citydesk.project.folder import Project
from citydesk.project.params import Params
from citydesk.recommender.bundle import save_bundle
from citydesk.recommender.ranker import MOST_READ, STARTER, TRENDING
from citydesk.recommender.recommender import Recommender
from citydesk.recommender.storage import load_components
from citydesk.tracking.records import PARENT, Record, write_records

SUMMARY = (
    "mrr_at_10", "mrr_ratio", "hr_at_10", "ndcg_at_10", "retrieved", "coverage", "local_share",
    "most_read_ratio",
)  # fmt: skip


@stage
def run(project: Project, params: Params) -> None:
    inputs, data_hash = Inputs.read(project, params), digest(project.clicks, project.articles)
    holdout = Holdout.of(
        inputs.log, inputs.windows, params.evaluation.questions, params.seed, data_hash
    )
    fitted, manifest = load_components(project.fusions)
    fusions = dict(zip(manifest["names"], fitted, strict=True))
    papers = {name: fusion for name, fusion in fusions.items() if FUSIONS[name].family}
    others = {name: fusion for name, fusion in fusions.items() if name not in papers}
    live, by_segment = feature_extractors(project, inputs)
    jobs = [(beside_trending, live, others), (beside_experts, by_segment, papers)]
    ours, paper = parallel.run_jobs(replay_job, holdout, jobs, params.compute, title="Replaying")
    answers, rankers = ours.answers | paper.answers, ours.rankers | paper.rankers
    chosen = {"best": holdout.best(answers, fusions), "paper": holdout.best(answers, papers)}
    chosen |= {BASELINE: BASELINE, STARTER: STARTER}
    clicks_add = json.loads(project.ingest_summary.read_text())["clicks_add"]
    ours.stream.catalogue.unpublished[:] = inputs.log.catalogue.unpublished
    for role, name in chosen.items():
        bundled = {one: rankers[one] for one in (name, TRENDING, MOST_READ, STARTER)}
        save_bundle(Recommender(ours.stream, bundled, clicks_add), project.bundles / role)

    board = leaderboard(inputs.log, inputs.windows, holdout.questions, answers)
    board.insert(1, "kind", [_kind(name, name in fusions) for name in board["model"]])
    board = board.sort_values(["window", "mrr_at_10"], ascending=False, kind="stable")
    segments = load_components(project.experts)[1]["segments"]
    insights = {**chosen, "segments": segments, **ours.insights, **paper.insights}
    best = answers[chosen["best"]]
    insights["against"] = {one: holdout.compare(best, answers[one]) for one in (BASELINE, STARTER)}
    write_atomically(project.insights, json.dumps(insights, indent=1))
    by_slice = {}
    for protocol, sliced, board_file, slice_file in (
        (LIVE, [*fusions, STARTER], project.leaderboard, project.slices),
        (PAGE_LOAD, chosen.values(), project.page_load_leaderboard, project.page_load_slices),
    ):
        asked = holdout.questions[holdout.questions["protocol"] == protocol]
        by_slice[protocol] = slices(asked, {n: answers[n] for n in (*sliced, *RATIO_COLUMNS)})
        write_csv(board[board["protocol"] == protocol].round(5), board_file)
        write_csv(by_slice[protocol].round(5), slice_file)
    summary = {
        protocol: {role: _metrics(board, protocol, name, SUMMARY) for role, name in chosen.items()}
        for protocol in PROTOCOLS
    }
    write_atomically(project.metrics, json.dumps(summary, indent=1))
    write_records(project, "evaluate", _records(project, board, by_slice[LIVE], insights))


def _kind(name: str, is_fusion: bool) -> str:
    return (
        "fusion" if is_fusion else "expert" if name.startswith(("sasrec", "sknn")) else "baseline"
    )


def _metrics(
    board: pd.DataFrame, protocol: str, model: str, names: tuple[str, ...] = ()
) -> dict[str, float]:
    own = board[(board["protocol"] == protocol) & (board["model"] == model)]
    rows = own.set_index("window").select_dtypes("number")
    figures = rows.filter(names or rows.columns).stack().dropna()
    return {f"{window}_{name}": round(float(value), 5) for (window, name), value in figures.items()}


def _records(
    project: Project, board: pd.DataFrame, by_slice: pd.DataFrame, insights: dict[str, Any]
) -> list[Record]:
    # The report needs these of a champion that a later run has not replaced.
    new = by_slice.query("window == 'test' and dimension == 'history_length'")
    new = new[new["slice"] == "new reader"].assign(window="test_new_reader")

    def metrics(model: str) -> dict[str, float]:
        at_page_load = _metrics(board, PAGE_LOAD, model, SUMMARY[:3]).items()
        live = _metrics(board, LIVE, model) | _metrics(new, LIVE, model)
        return live | {f"{PAGE_LOAD}_{name}": value for name, value in at_page_load}

    tuned = {BASELINE: {"half_life_minutes": insights["trending_half_life_minutes"]}}
    tables = [project.leaderboard, project.slices]
    tables += [project.page_load_leaderboard, project.page_load_slices]
    files = [str(path.relative_to(project.root)) for path in tables]
    tags = {"best_fusion": insights["best"], "protocol": LIVE}
    parent = Record(
        "evaluate", PARENT, metrics=metrics(insights["best"]), tags=tags, artifacts=files
    )
    models = board[["model", "kind"]].drop_duplicates().itertuples(index=False)
    return [
        parent,
        *(Record(name, kind, tuned.get(name, {}), metrics(name)) for name, kind in models),
    ]
