"""Training on a CPU beside a GPU: each network as a job, and then the whole of `citydesk.fit`.

    python benchmarks/gpu.py [CLICKS.parquet ARTICLES.parquet]

With no files it takes the synthetic newspaper. A time includes starting the workers and CUDA.
"""

import argparse
import time
from functools import partial

import numpy as np
import pandas as pd

import citydesk
from citydesk.compute.parallel import run_jobs
from citydesk.compute.settings import ComputeSettings
from citydesk.data.log import Log
from citydesk.data.synthetic import newspaper
from citydesk.data.windows import cut_windows
from citydesk.evaluation.gated_objective import gated_task
from citydesk.evaluation.metrics import per_question, ranks_of
from citydesk.evaluation.objective import tuning_task
from citydesk.evaluation.training_examples import training_examples
from citydesk.experts.sasrec.training import fit_sasrec
from citydesk.experts.settings import SASRecSettings
from citydesk.fusion.examples import TrainingExamples
from citydesk.fusion.features import FeatureExtractor
from citydesk.fusion.fusion import Training
from citydesk.fusion.gated import Gated
from citydesk.fusion.mlp import MLP
from citydesk.project.params import Params
from citydesk.recommender.kinds import live_experts
from citydesk.stream.retrieval import Retriever

DEVICES, SEEDS = ("cpu", "cuda"), 8
SASRECS = {
    "SASRec": {},
    "SASRec, by id": {"keyed_by": "id"},
    "SASRec, dimension 256, batch 128": {"dimension": 256, "batch": 128},
}


def train(fit, job):
    seed, device = job
    return fit(seed=seed, device=device)


def fit_gated(task, settings, seed, device):
    return Gated.fit_packed(task.signals, task.train, Training(settings, seed, device))


def fit_mlp(batches, settings, seed, device):
    return MLP.fit(TrainingExamples.of(batches), Training(settings, seed, device))


def timed(fit, seeds, device):
    jobs, started = [(seed, device) for seed in range(seeds)], time.perf_counter()
    models = run_jobs(train, fit, jobs, ComputeSettings(device=device), title=device)
    return models, time.perf_counter() - started


def compare(name, fit, ranks):
    """One job alone, then a job for each seed at once. The models are scored here, on the CPU."""
    for device in DEVICES:
        (alone,), seconds = timed(fit, 1, device)
        models, together = timed(fit, SEEDS, device)
        ndcg = [per_question(ranks(model), "ndcg_at_10").mean() for model in models]
        same = all(np.array_equal(alone.weights[k], v) for k, v in models[0].weights.items())
        print(
            f"| {name} | {device} | {seconds:.1f} s | {together:.1f} s "
            f"| {np.mean(ndcg):.4f} ± {np.std(ndcg, ddof=1):.4f} | {'yes' if same else 'no'} |",
            flush=True,
        )


def networks(clicks, articles):
    params = Params()
    log = Log.from_frames(clicks, articles, params.experts.context)
    windows = cut_windows(clicks, params.windows)
    task = tuning_task(log, windows)
    (trunk,), _ = timed(partial(fit_sasrec, task.train, SASRecSettings()), 1, "cpu")
    task.ranks(trunk)  # the loops are compiled by now

    print(f"| Network | Device | One job | {SEEDS} at once | NDCG@10 | A seed repeats |")
    print("|---|---|---|---|---|---|")
    for name, changes in SASRECS.items():
        compare(name, partial(fit_sasrec, task.train, SASRecSettings(**changes)), task.ranks)

    extractor = FeatureExtractor(Retriever(), live_experts(trunk, log.context_columns))
    gated = gated_task(log, windows, extractor, params.fusion.gated, 0, "cpu")

    def ranks(fusion):
        own = (ranks_of(fusion.score(f), f.candidates, targets) for f, targets in gated.held_out)
        return np.concatenate(list(own))

    compare("gated", partial(fit_gated, gated._replace(held_out=[]), params.fusion.gated), ranks)
    earlier = training_examples(log, windows.span("train"), extractor)
    batches = list(earlier.sample(params.fusion.mlp.questions))
    compare("MLP", partial(fit_mlp, batches, params.fusion.mlp), ranks)


def pipeline(clicks, articles):
    for device in DEVICES:
        started = time.perf_counter()
        model = citydesk.fit(clicks, articles, progress=False, compute={"device": device})
        seconds, board = time.perf_counter() - started, citydesk.evaluate(model)
        (mrr,) = board.query("model == 'gated' and window == 'test'")["mrr_at_10"]
        print(f"citydesk.fit, {device}: {seconds:.0f} s, gated's MRR@10 {mrr:.4f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*")
    files = parser.parse_args().files
    frames = [pd.read_parquet(file) for file in files] or newspaper()
    networks(*frames)
    pipeline(*frames)
