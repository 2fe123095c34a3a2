"""What a user waits for when there is nothing to compute.

Run it in a project that has a champion:  python benchmarks/startup.py
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

CITYDESK = str(Path(sys.executable).with_name("citydesk"))
COMMANDS = {
    "citydesk --help": [CITYDESK, "--help"],
    "citydesk run, with nothing changed": [CITYDESK, "run"],
    "new process, load to first answer": [
        sys.executable,
        "-c",
        "import citydesk; citydesk.load().recommend('7')",
    ],
}
REPEATS = 5


def seconds(command: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    for name, command in COMMANDS.items():
        seconds(command)  # brings the project up to date, and warms the caches
        times = [seconds(command) for _ in range(REPEATS)]
        print(f"{name:<40}{statistics.median(times):6.2f} s  (median of {REPEATS})")
