"""The SASRec race: CPU time to reach the HR@10 that RecTools reaches at its best setting.

    python benchmarks/sasrec.py CLICKS.parquet [--share 0.06 | --heavy]
    python benchmarks/sasrec.py synthetic [--share 0.4 | --heavy]

--share 1 is the full size, and --heavy keeps the 1,600 heaviest readers. Each trial is a process
with one thread, and race/search.json lists them. With --keep FOLDER the learning curves stay there,
and a stopped race carries on from them.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import Row, show

RACE = Path(__file__).with_name("race")
PEERS = Path(sys.prefix, "peers", "bin", "python")  # `make bench` installs it
PYTHONS = {"theirs": PEERS, "ours": sys.executable}
SHARES = {"real": 0.06, "synthetic": 0.4}
NEARLY = 0.9  # the last of a flat curve is slow and noisy, so an easier mark is timed too


def output(*command):
    alone = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=alone)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout.splitlines()[-1]


def curve(side, settings, split):
    """The checkpoints of one trial, which runs unless it was kept."""
    kept = split.with_name(side)
    kept.touch()
    trials = map(json.loads, kept.read_text().splitlines())
    trial = next((trial for trial in trials if trial["settings"] == settings), None)
    if trial is None:
        line = output(PYTHONS[side], RACE / f"{side}.py", split, json.dumps(settings))
        with kept.open("a") as file:
            print(line, file=file)
        trial = json.loads(line)
    return [point | {"peak_mb": trial["peak_mb"]} for point in trial["curve"]]


def points(side, split):
    """Every checkpoint of every trial in the side's search."""
    search = json.loads((RACE / "search.json").read_text())[side]
    for change in search["trials"]:
        yield from curve(side, search["base"] | change, split)


def best(points):
    return max(points, key=lambda point: point["validation"])


def first_at(mark, points):
    reached = [point for point in points if point["validation"] >= mark]
    return min(reached, key=lambda point: point["seconds"], default=None)


def row(work, point, rival=None):
    if point is None:
        return Row(work, "not reached")
    figure = f"{point['seconds']:.2f} s, test HR@10 {point['test']:.3f}"
    if rival:
        figure += f": {rival['seconds'] / point['seconds']:.1f} times faster"
    return Row(work, figure, point["peak_mb"])


def rows(source, keep, share=None):
    kind = "synthetic" if source == "synthetic" else "real"
    share = str(share or SHARES[kind])
    split = Path(keep, f"{kind}-{share}", "split.npz")
    split.parent.mkdir(parents=True, exist_ok=True)
    yield Row(
        f"SASRec, {kind} log, {share}",
        output(sys.executable, RACE / "split.py", source, share, split),
    )
    theirs, ours = (list(points(side, split)) for side in PYTHONS)
    (untuned,) = curve("ours", {}, split)
    for name, part in (("RecTools' best", 1), (f"{NEARLY:.0%} of that", NEARLY)):
        mark = part * best(theirs)["validation"]
        rival = first_at(mark, theirs)
        yield row(f"RecTools, to {name} (validation HR@10 {mark:.3f})", rival)
        yield row("citydesk, to the same", first_at(mark, [*ours, untuned]), rival)
    yield row(
        f"citydesk, to its own best (validation HR@10 {best(ours)['validation']:.3f})", best(ours)
    )
    yield row(f"citydesk, untuned (validation HR@10 {untuned['validation']:.3f})", untuned)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source")
    sample = parser.add_mutually_exclusive_group()
    sample.add_argument("--share", type=float)
    sample.add_argument("--heavy", action="store_const", const="heavy", dest="share")
    parser.add_argument("--keep", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        show(rows(args.source, args.keep or scratch, args.share))
