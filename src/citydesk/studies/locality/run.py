"""The whole locality study."""

from citydesk.compute.settings import ComputeSettings
from citydesk.data.log import Log
from citydesk.data.settings import SegmentSettings
from citydesk.studies.locality.categories import plan_categories
from citydesk.studies.locality.protocol import LocalityDesign, cut_days
from citydesk.studies.locality.tables import paper_tables
from citydesk.studies.locality.verdicts import verdict_table
from citydesk.studies.settings import LocalityStudySettings
from citydesk.studies.study import StudyResults, newest


def study_locality(
    log: Log,
    settings: LocalityStudySettings,
    segments: SegmentSettings,
    compute: ComputeSettings,
    seed: int = 0,
) -> StudyResults:
    log, notes = newest(log, settings.clicks)
    cut, days = cut_days(log)
    categories, left_out = plan_categories(log.before(cut), segments, settings.subcategories)
    design = LocalityDesign(log, cut, categories, settings, compute, seed)
    (verdicts, undecided), (results, few) = verdict_table(design), paper_tables(design)
    held_out = f"Days held out for the test: {days}."
    return StudyResults(results, verdicts, [*notes, held_out, *left_out, *undecided, *few])
