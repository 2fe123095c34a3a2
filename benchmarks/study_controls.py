"""How often the locality study's verdicts find a planted local taste, and invent one.

python benchmarks/study_controls.py [SEEDS]
"""

import sys
from collections import Counter

from citydesk.compute.settings import ComputeSettings
from citydesk.data.log import Log
from citydesk.data.settings import SegmentSettings
from citydesk.data.synthetic import newspaper
from citydesk.data.synthetic.newsroom import SHARES
from citydesk.data.synthetic.settings import SyntheticSettings
from citydesk.studies.locality.run import study_locality
from citydesk.studies.markdown import table
from citydesk.studies.settings import LocalityStudySettings


def helped(planted: str | None, seed: int) -> list[str]:
    taste = {planted: 1} if planted else {}
    settings = SyntheticSettings(local_taste=0, local_taste_by_category=taste)
    log = Log.from_frames(*newspaper(settings, seed))
    defaults = LocalityStudySettings(), SegmentSettings(), ComputeSettings()
    verdicts = study_locality(log, *defaults, seed).comparisons
    own = verdicts.query("subcategory == 'all' and against == 'global' and verdict == 'helps'")
    return own["category"].tolist()


def main(seeds: int) -> None:
    rows = []
    for planted in (None, *SHARES):
        counts = Counter(name for seed in range(1, seeds + 1) for name in helped(planted, seed))
        rows.append([planted or "nowhere", *(f"{counts[name]} of {seeds}" for name in SHARES)])
    header = ["Local taste planted in", *(f"helps in {name}" for name in SHARES)]
    print(table(dict(zip(header, zip(*rows, strict=True), strict=True))))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
