"""What a second registered version costs the service, in memory and in its first answer.

    python benchmarks/rankers.py PROJECT [RANKER]

RANKER is a version's number or alias, `paper` by default. Prints one JSON object.
"""

import json
import sys
import time
from pathlib import Path

import httpx
from http_load import TOKEN, running_service
from measure import Memory

from citydesk.project.folder import Project


def main(folder, ranker="paper"):
    with running_service(Project.find(Path(folder))) as (port, server, _):
        headers = {"Authorization": f"Bearer {TOKEN}"}
        site = httpx.Client(headers=headers, timeout=300, trust_env=False)

        def ask(name):
            began, url = time.perf_counter(), f"http://127.0.0.1:{port}/v1/recommendations"
            site.get(url, params={"reader_id": "7", "ranker": name}).raise_for_status()
            return time.perf_counter() - began

        def settled_mb(name):
            for _ in range(100):
                ask(name)
            return round(server.memory_info().rss / 1e6)

        alone = settled_mb("champion")
        with Memory(server.pid) as memory:
            first = ask(ranker)
        both = settled_mb(ranker)
    figures = {"alone_mb": alone, "both_mb": both, "peak_while_adding_mb": memory.peak_mb()}
    print(json.dumps(figures | {"added": round(both / alone - 1, 3), "first_s": round(first, 1)}))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
