"""The fusions that the study compares: which experts each reads, and how it joins them."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from citydesk.data.segments import GLOBAL
from citydesk.experts.rules import RULES
from citydesk.fusion.fusion import Fusion, MeanRank
from citydesk.fusion.gated import Gated
from citydesk.fusion.mlp import MLP
from citydesk.studies.fusion.experts import BASELINE, NEARBY, SEEDS, ExpertKey
from citydesk.studies.fusion.labels import FLIPPED, SHUFFLED, TRUE

SEGMENTED = ("sasrec", "finetuned", "heads")
SIGNALS = ("taste", "timing")
COUNTING = tuple(map(ExpertKey, ("sknn", "wide_sknn", *RULES)))
# What each comparison asks, its model, and what that is compared against.
CONTRASTS = (
    ("The paper's fusion", "sasrec_mlp", "sasrec_global"),
    ("Our fusion", "gated", "sasrec_global"),
    ("Segment experts alone", "gated_segments_only", "sasrec_global"),
    ("As many experts on random segments", "gated_shuffled_only", "sasrec_global"),
    ("More global models, at the same cost", "gated_seeds_only", "sasrec_global"),
    ("Real segments over random ones", "gated_segments_only", "gated_shuffled_only"),
    ("Segments over more global models", "gated_segments_only", "gated_seeds_only"),
    ("What segment experts add to the rest", "gated", "gated_without_segments"),
    ("The same over random segments", "gated", "gated_shuffled"),
    ("What they and category counts add", "gated", "gated_without_labels"),
    ("What timing adds to the rest", "gated", "gated_without_timing"),
    ("Label errors, in the paper's fusion", "sasrec_mlp_flipped", "sasrec_mlp"),
    ("Label errors, in ours", "gated_flipped", "gated"),
)


class Variant(NamedTuple):
    name: str
    kind: str  # paper, extension or ablation
    fusion: type[Fusion]
    experts: tuple[ExpertKey, ...]
    signals: tuple[str, ...] = ()  # the families of the pipeline's signals that it reads too
    labels: str = TRUE  # as those signals and the gate see them


def variants(trained: Collection[ExpertKey], *, ablation: bool, flips: bool) -> list[Variant]:
    def segments(family: str, labels: str = TRUE) -> tuple[ExpertKey, ...]:
        own = (key for key in trained if (key.family, key.labels) == (family, labels))
        return tuple(key for key in own if key.segment != GLOBAL or family == "heads")

    def segmented(labels: str) -> tuple[ExpertKey, ...]:
        return (BASELINE, *(key for family in SEGMENTED for key in segments(family, labels)))

    def gated(name: str, keys: Iterable[ExpertKey], signals: tuple[str, ...] = SIGNALS) -> Variant:
        """With the counting models, and the clicks nearby unless it is to know nothing of time."""
        rest = (*COUNTING, *(NEARBY if "timing" in signals else ()))
        kind = "extension" if name == "gated" else "ablation"
        return Variant(name, kind, Gated, (*keys, *rest), signals)

    found = [
        Variant("sknn_mean_rank", "paper", MeanRank, segments("sknn")),
        Variant("sknn_mlp", "paper", MLP, segments("sknn")),
        Variant("sasrec_mean_rank", "paper", MeanRank, segments("sasrec")),
        Variant("sasrec_mlp", "paper", MLP, segments("sasrec")),
        Variant("sasrec_mlp_with_global", "extension", MLP, (BASELINE, *segments("sasrec"))),
        Variant("finetuned_mlp", "extension", MLP, (BASELINE, *segments("finetuned"))),
        Variant("heads_mlp", "extension", MLP, segments("heads")),
        gated("gated", segmented(TRUE)),
    ]
    if ablation:
        found += [
            gated("gated_without_timing", segmented(TRUE), ("taste",)),
            gated("gated_without_segments", (BASELINE,)),
            gated("gated_without_labels", (BASELINE,), ("timing",)),
            gated("gated_shuffled", segmented(SHUFFLED)),
            Variant("gated_segments_only", "ablation", Gated, segmented(TRUE)),
            Variant("gated_shuffled_only", "ablation", Gated, segmented(SHUFFLED)),
            Variant("gated_seeds_only", "ablation", Gated, (BASELINE, *SEEDS)),
        ]
    if flips:
        found += [
            Variant("sasrec_mlp_flipped", "ablation", MLP, segments("sasrec", FLIPPED)),
            gated("gated_flipped", segmented(FLIPPED))._replace(labels=FLIPPED),
        ]
    return [variant for variant in found if variant.experts]
