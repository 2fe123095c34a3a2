import pytest

from citydesk.editorial.rules import parse_rules
from citydesk.errors import CitydeskError
from citydesk.project.params import Params, load_params, override


def aliases(levels, repeats):
    lines = (f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * repeats}]" for n in range(levels))
    return "a0: &a0 x\n" + "\n".join(lines)


ENDLESS = {
    "brackets": ("seed: " + "[" * 100_000, "32 deep"),
    "indents": ("".join(f"{' ' * n}a:\n" for n in range(900)), "32 deep"),
    "a chain of aliases": (aliases(900, 1), "32 deep"),
    "aliases that multiply": (aliases(12, 9), "200,000 values"),
    "an alias of itself": ("seed: &a [*a]", "inside the value"),
}


@pytest.mark.parametrize("kind", ENDLESS)
def test_endless_yaml_is_refused_at_a_stated_limit(kind, tmp_path):
    text, limit = ENDLESS[kind]
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(CitydeskError, match=limit):
        load_params(tmp_path / "params.yaml")
    with pytest.raises(CitydeskError, match=limit):
        parse_rules(text.encode(), "editorial.yaml")
    with pytest.raises(CitydeskError, match="'seed'"):
        override(Params(), [f"seed={text}"])


def test_an_alias_may_repeat_a_list():
    rules = parse_rules(b"block: {categories: &both [jobs, ads], urls: *both}", "editorial.yaml")
    assert rules.block.urls == ("jobs", "ads")
