"""Every fusion that a run fits, replays, tracks and considers for promotion."""

from typing import NamedTuple

from citydesk.fusion.fusion import Fusion, MeanRank
from citydesk.fusion.gated import Gated
from citydesk.fusion.mlp import MLP


class FusionMethod(NamedTuple):
    kind: type[Fusion]
    section: str | None = None  # its settings, under `fusion` in params.yaml
    # The family of segment experts that it reads, as in the papers. None: every live signal.
    family: str | None = None


FUSIONS = {
    "gated": FusionMethod(Gated, "gated"),
    "sasrec_mlp": FusionMethod(MLP, "mlp", "sasrec"),
    "sasrec_mean_rank": FusionMethod(MeanRank, family="sasrec"),
    "sknn_mlp": FusionMethod(MLP, "mlp", "sknn"),
    "sknn_mean_rank": FusionMethod(MeanRank, family="sknn"),
}
