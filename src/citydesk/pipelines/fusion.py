"""Fit the fusions, on no score that an expert gives to a click that it was trained on."""

from dataclasses import replace

from citydesk.compute import parallel
from citydesk.evaluation.questions import LIVE
from citydesk.evaluation.training_examples import training_examples
from citydesk.fusion.features import FeatureExtractor
from citydesk.fusion.fusion import Fusion, Training
from citydesk.fusion.methods import FUSIONS
from citydesk.pipelines.extractors import FEWEST_FOR_TRUNK, feature_extractors, is_too_small
from citydesk.pipelines.gated_search import kept_findings, search_gated
from citydesk.pipelines.inputs import Inputs
from citydesk.pipelines.stage import stage
from citydesk.project.folder import Project
from citydesk.project.own_experts import checked
from citydesk.project.params import Params, override
from citydesk.recommender.storage import save_components
from citydesk.tracking.records import Record, write_records


def fit(inputs: Inputs, job: tuple[str, FeatureExtractor]) -> tuple[Fusion, Record]:
    (name, extractor), params, losses = job, inputs.params, []
    kind, section, family = FUSIONS[name]
    settings = section and getattr(params.fusion, section)

    def on_epoch(loss: float) -> None:
        losses.append(loss)
        parallel.progress(len(losses) / getattr(settings, "epochs", len(losses)))

    span = inputs.windows.span("fusion")
    raw = training_examples(inputs.log, span, extractor, params.seed, earlier_too=not family)
    examples = replace(raw, sample=lambda most: checked(raw.sample(most), extractor))
    fusion = kind.fit(examples, Training(settings, params.seed, params.compute.device, on_epoch))
    values = settings.model_dump() if settings else {}
    return fusion, Record(name, "fusion", values, curves={"loss": losses} if losses else {})


@stage
def run(project: Project, params: Params) -> None:
    inputs = Inputs.read(project, params)
    live, by_segment = feature_extractors(project, inputs)
    if is_too_small(inputs):
        print(
            "Left out of the gated ranker: SASRec, since it was trained on under "
            f"{FEWEST_FOR_TRUNK:,} clicks."
        )
    found, searches = kept_findings(project, params), []
    if params.tuning.gated_trials:
        result = search_gated(project, inputs, live)
        found, searches = result.found, [result.record(LIVE)]
    if changes := [f"fusion.gated.{name}={value}" for name, value in found.items()]:
        print(f"With what the search found: {', '.join(changes)}.")
        inputs = replace(inputs, params=override(params, changes))
    jobs = []
    for name, method in FUSIONS.items():
        own = [signal for signal in by_segment.signals if signal.startswith(f"{method.family}:")]
        jobs.append((name, by_segment.only(own) if method.family else live))
    costs = [bool(method.section) * (1 if method.family else 4) for method in FUSIONS.values()]
    results = parallel.run_jobs(
        fit, inputs, jobs, params.compute, costs=costs, title="Training fusions"
    )
    fusions, records = zip(*results, strict=True)
    save_components(fusions, project.fusions, names=list(FUSIONS))
    write_records(project, "fusion", [*records, *searches])
