import numpy as np
import pytest
from core.world import CONTEXT, SMALL, at, awkward_newspaper, every_expert, micro, recommender

from citydesk.data.log import Log
from citydesk.data.segments import LOCALITY_SEGMENTS, Segment
from citydesk.evaluation.training_examples import training_examples
from citydesk.experts.sasrec.training import fit_sasrec
from citydesk.experts.sknn import SKNN
from citydesk.experts.trending import Trending
from citydesk.fusion.features import FeatureExtractor
from citydesk.fusion.fusion import Training
from citydesk.fusion.gated import Gated
from citydesk.fusion.settings import GatedSettings
from citydesk.recommender.kinds import live_experts
from citydesk.stream.retrieval import Retriever


@pytest.fixture(scope="session")
def frames():
    return awkward_newspaper()


@pytest.fixture
def clicks(frames):
    return frames[0].copy()


@pytest.fixture
def articles(frames):
    return frames[1].copy()


@pytest.fixture(scope="session")
def log(frames):
    return Log.from_frames(*frames, CONTEXT)


@pytest.fixture(scope="session")
def readers(frames):
    """The keenest, the latest, some of the rest, and a stranger."""
    ids = frames[0]["reader_id"]
    return [*dict.fromkeys([*ids.value_counts().index[:3], *ids[-3:], *ids[::800], "stranger"])]


@pytest.fixture(scope="session")
def train(log):
    return log.before(micro(at(days=2)))


@pytest.fixture(scope="session")
def trunk(train):
    return fit_sasrec(train, SMALL, heads=(*LOCALITY_SEGMENTS, Segment("News")))


@pytest.fixture(scope="session")
def experts(train, trunk):
    """{kind: experts}. A new kind joins by itself, or fails here if it has no defaults."""
    by_id = fit_sasrec(train, SMALL.model_copy(update={"keyed_by": "id"}))
    by_id.name = "by_id"
    local = fit_sasrec(train, SMALL, segment=LOCALITY_SEGMENTS[0])
    local.name = "own"
    others = by_id, local, Trending(10), SKNN(), SKNN(segment=LOCALITY_SEGMENTS[0])
    return every_expert([*live_experts(trunk, train.context_columns), *others])


@pytest.fixture(scope="session")
def extractor(experts):
    return FeatureExtractor(Retriever(50), [expert for kind in experts.values() for expert in kind])


@pytest.fixture(scope="session")
def gated(log, extractor):
    examples = training_examples(log, (micro(at(days=2)), micro(at(days=3))), extractor)
    return Gated.fit(examples, Training(GatedSettings(questions=600, width=16, epochs=1)))


@pytest.fixture(scope="session")
def weights(frames, log, extractor, gated):
    """A gated ranker over every expert. It is shared, so use `fresh` or the fixtures below."""
    until = micro(at(days=3))
    return recommender(extractor.fresh(), gated, frames[1], log.context_columns, fitted_until=until)


@pytest.fixture
def model(weights, clicks):
    """It has seen the whole log."""
    model = weights.fresh()
    model.observe(clicks)
    return model


@pytest.fixture
def rows(log):
    """Questions from all five days."""
    return np.flatnonzero(log.first_reads())[::37]
