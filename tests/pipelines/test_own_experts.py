"""An expert of the project's own: the one that the manual shows."""

import re
import sys
from contextlib import nullcontext

import numpy as np
import pytest
from manual import blocks
from projects import call, citydesk

from citydesk import CitydeskError, load
from citydesk.fusion.features import FeatureExtractor, Features
from citydesk.project.folder import Project
from citydesk.project.own_experts import checked, own_experts
from citydesk.project.params import Params
from citydesk.stream.component import Component
from citydesk.tracking.registry import Registry

((_, EXAMPLE),) = blocks("architecture", "python")
PYFUNC = """
import mlflow
print(len(mlflow.pyfunc.load_model("models:/citydesk@champion").predict({"k": 4})["score"][0]))
"""


@pytest.fixture(autouse=True)
def own_kinds(monkeypatch):
    """Other tests go through every kind of component."""
    from citydesk.recommender import kinds  # noqa: F401

    monkeypatch.setattr(Component, "kinds", dict(Component.kinds))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("import numpy", "import nunpy", "own_experts.py, line 3: ModuleNotFoundError"),
        ("def replay(self,", "def replay(self,,", r"SyntaxError.*line \d+"),
        ("def replay", "def play", r"line \d+: TypeError.*replay"),
        ("[FirstReads()]", "[FirstReads]", "must set EXPERTS"),
    ],
)
def test_a_mistake_is_named_and_spares_a_champion_without_the_expert(own_project, old, new, said):
    own_project.own_experts.write_text(EXAMPLE.replace(old, new))
    with pytest.raises(CitydeskError, match=said):
        own_experts(own_project)
    assert len(load().recommend(k=3)) == 3


def test_a_class_may_have_the_name_of_one_of_ours(own_project):
    own_project.own_experts.write_text(EXAMPLE.replace("FirstReads", "Trending"))
    (own,) = own_experts(own_project)
    assert type(Component.build(own.describe(), {})) is type(own)
    assert len(load().recommend(k=3, ranker="trending")) == 3


@pytest.mark.parametrize(
    ("score", "abstains", "refused"),
    [(-np.inf, True, True), (np.nan, False, True), (np.nan, True, False), (1, False, False)],
)
def test_a_score_that_is_not_finite_is_refused(tmp_path, score, abstains, refused):
    project = Project(tmp_path)
    project.own_experts.write_text(f"{EXAMPLE}FirstReads.abstains = {abstains}")
    extractor = FeatureExtractor(None, own_experts(project))
    scores, candidates = np.array([[[0, score, np.inf]]]), np.array([[4, 5, -1]])
    examples = [
        (Features(extractor.signals, extractor.nullable, scores, candidates, None, None), None)
    ]
    with pytest.raises(CitydeskError, match="FirstReads") if refused else nullcontext():
        assert len(list(checked(examples, extractor))) == 1


@pytest.mark.slow
def test_it_trains_loads_in_every_way_and_an_edit_retrains_the_fusion(own_project):
    root, registry = own_project.root, Registry.of(own_project, Params().tracking)

    def run_with(code):
        own_project.own_experts.write_text(code)
        said = citydesk("run", cwd=root).stdout
        assert re.findall(r"^== (\w+)", said, re.MULTILINE)[:2] == ["fusion", "evaluate"]
        return re.search(r"^Version (\d+) \(gated\)", said, re.MULTILINE)[1]

    first = run_with(EXAMPLE)
    citydesk("models", "promote", first, cwd=root)
    assert "newcomers" in citydesk("recommend", "--explain", cwd=root).stdout
    assert "MRR@10" in citydesk("rules", "--questions", "50", cwd=root).stdout
    assert call([sys.executable, "-c", PYFUNC], root).stdout.strip() == "4"

    second = run_with(EXAMPLE.replace("np.log1p", "np.sqrt"))
    assert len({registry.get(number).tags["code_version"] for number in ("1", first, second)}) == 3

    citydesk("models", "promote", first, cwd=root)
    own_project.own_experts.write_text("import nunpy")
    assert "own_experts.py, line 1" in citydesk("recommend", cwd=root, check=False).stderr
    citydesk("models", "promote", "1", cwd=root)
