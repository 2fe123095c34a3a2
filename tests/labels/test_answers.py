import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from citydesk.labels.answers import AnswerCache, LLMAnswer, outcome_of
from citydesk.labels.prompt import CHAT_TOKENS, DEFAULT_TEMPLATE, PromptTemplate
from citydesk.labels.settings import LabelSettings


@pytest.mark.parametrize(
    ("content", "finish_reason", "outcome"),
    [
        ("local", "stop", "local"),
        ("nonlocal", "stop", "nonlocal"),
        (" **Non-Local**.\n", "stop", "nonlocal"),
        ('```json\n{"locality": "local"}\n```', "stop", "local"),
        ("<think>local?</think>nonlocal", "stop", "nonlocal"),
        ('{"locality":"nonlocal"}\t\t\t', "length", "nonlocal"),
        ('{"locality": "local', "length", "cut"),
        ("local", "length", "cut"),
        (None, "length", "cut"),
        (None, "stop", "empty"),
        ("local", "content_filter", "refused"),
        ("not local", "stop", "rambling"),
        ("local or nonlocal", "stop", "rambling"),
        ('{"locality": "local"} or {"locality": "nonlocal"}', "stop", "rambling"),
    ],
)
def test_only_a_whole_answer_is_a_label(content, finish_reason, outcome):
    assert outcome_of(content, finish_reason) == outcome


def test_a_line_torn_by_a_crash_costs_no_other_answer(tmp_path):
    AnswerCache(tmp_path, "").add("a", LLMAnswer("local"))
    with next(tmp_path.iterdir()).open("a") as file:
        file.write('\n["b", "", "nonl')
    AnswerCache(tmp_path, "").add("c", LLMAnswer("nonlocal"))
    assert list(AnswerCache(tmp_path, "").answers) == ["a", "c"]


PIECES = ["word ", "東", "😀", '"}', "\n", "\x01", "<|im_end|>", "$area", "\\"]
TEXTS = st.builds(
    lambda pieces, times: "".join(pieces) * times,
    st.lists(st.sampled_from(PIECES), max_size=4),
    st.sampled_from([1, 3000]),
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(TEXTS, TEXTS)
def test_any_article_stays_one_line_of_data_within_the_context(title, body):
    prompt = PromptTemplate(DEFAULT_TEMPLATE, LabelSettings(home="Leeds"))
    texts = pd.DataFrame({"title": [title, ""], "subtitle": "", "body": [body, ""]})
    asked, blank = prompt.render(texts)
    assert len(asked.encode()) <= 4096 - CHAT_TOKENS
    assert "<|" not in asked
    lines = list(zip(asked.split("\n"), blank.split("\n"), strict=True))
    assert all(line == other for line, other in lines if not line.startswith("{"))
    sent = next(json.loads(line) for line, _ in lines if line.startswith("{"))
    assert sent["title"][:100] == title[:100]
    assert body.startswith(sent["body"])
