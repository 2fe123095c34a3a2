import os
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
from labels.scripted import failure, question, reply, right_labels, stories

from citydesk.errors import CitydeskError
from citydesk.labels.chain import count_llm_requests, label_articles
from citydesk.labels.client import OPENAI_ADDRESS
from citydesk.labels.files import LabelFiles
from citydesk.labels.settings import LabelSettings


@pytest.fixture
def label(server, tmp_path):
    def run(articles, files=None, **llm):
        return label_articles(articles, server.settings(**llm), files, tmp_path / "cache")

    return run


def is_right(result):
    return result.articles["locality"].tolist() == right_labels(result.articles)


def test_each_article_is_asked_once_per_model_prompt_and_text(label, server, tmp_path):
    assert count_llm_requests(stories(6), server.settings(), LabelFiles(), tmp_path / "cache") == 6
    assert not server.requests
    first = label(stories(6))
    assert is_right(first)
    assert (first.llm["asked"], first.llm["prompt_tokens"]) == (6, 600)
    assert label(stories(6)).llm["cached"] == len(server.requests) == 6
    assert label(stories(8)).llm["asked"] == 2
    assert label(stories(8).assign(article_id=range(8))).llm["asked"] == 0
    assert label(stories(2).assign(body="Updated")).llm["asked"] == 2
    assert label(stories(2), model="other").llm["asked"] == 2
    assert label(stories(2), LabelFiles(prompt="Is $article in $area?")).llm["asked"] == 2


def test_sixteen_requests_are_in_flight_at_once(label, server):
    everyone = threading.Barrier(16, timeout=20)
    server.script = lambda request: everyone.wait() * 0
    assert is_right(label(stories(16), connections=16, retries=0))


def test_retry_after_is_honoured(label, server):
    times = []

    def script(request):
        times.append(time.monotonic())
        return failure(429, "Slow down", retry_after="1") if len(times) == 1 else None

    server.script = script
    assert is_right(label(stories(1)))
    assert times[1] - times[0] >= 1


def test_a_passing_500_is_retried(label, server):
    server.script = lambda request: failure(500, "Oops") if request["number"] < 3 else None
    assert is_right(label(stories(6)))


def test_a_lasting_500_stops_soon_and_keeps_what_came(label, server):
    server.script = lambda request: failure(500, "Oops") if request["number"] >= 10 else None
    with pytest.raises(CitydeskError, match=r"left 90 articles unanswered.*500: Oops"):
        label(stories(100), retries=1, connections=2)
    assert len(server.requests) < 40
    server.script = lambda request: None
    assert label(stories(12)).llm["asked"] + label(stories(100)).llm["asked"] == 90


def test_a_time_out_names_the_article(label, server):
    server.delay = 0.5
    with pytest.raises(CitydeskError, match=r"'s0'.*no answer in 0.05 s"):
        label(stories(1), timeout_seconds=0.05, retries=0)


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (failure(404, "model not found"), "does not serve the model 'scripted'"),
        (failure(400, "Invalid model name"), "gave no label.*Invalid model name"),
        (failure(402, "Insufficient Balance"), "402: Insufficient Balance"),
        (failure(200, "Out of credits"), "unanswered.*Out of credits"),
        ((200, {"hello": "world"}, {}), "no chat completion"),
        ((200, "<html>", {"Content-Type": "text/html"}), "no chat completion"),
        (reply("", "length"), "Raise labels.llm.max_tokens"),
    ],
)
def test_a_wrong_set_up_is_explained(label, server, response, message):
    server.script = lambda request: response
    with pytest.raises(CitydeskError, match=message):
        label(stories(3))


def test_the_key_reaches_the_server_and_nothing_else(label, server, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-server")
    label(stories(1))
    monkeypatch.setenv("CITYDESK_LLM_KEY", "made-up-key\n")
    label(stories(2)).labeller.save(tmp_path)
    assert [r["authorization"] for r in server.requests] == ["Bearer none", "Bearer made-up-key"]
    server.script = lambda request: failure(401, f"Bad key: {request['authorization']}")
    with pytest.raises(CitydeskError, match="Set CITYDESK_LLM_KEY") as error:
        label(stories(50))
    stored = [path.read_text() for path in tmp_path.rglob("*.json*")]
    assert len(stored) == 2
    assert "made-up" not in "".join([str(error.value), *capsys.readouterr(), *stored])


def test_openai_s_variables_reach_no_other_vendor(label, server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "WEBHOOK_SECRET"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    headers = "X-Team: private\nauthorization: Bearer private\nUser-Agent: private"
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", headers)
    monkeypatch.setenv("CITYDESK_LLM_KEY", "made-up-key")
    assert is_right(label(stories(1)))
    assert server.requests[0]["authorization"] == "Bearer made-up-key"
    assert "private" not in str(server.requests)


def test_only_openai_s_own_hosts_count_as_openai():
    own = ["https://api.openai.com/v1", "https://eu.api.openai.com/v1"]
    others = ["https://api.openai.com.example/v1", "https://x.example/api.openai.com/v1"]
    assert [url for url in own + others if OPENAI_ADDRESS.match(url)] == own


NO_CREDIT = "Your credit balance is too low to access the Anthropic API."
BAD_KEY = "API key not valid. Please pass a valid API key."
ACCOUNT_FAILURES = {
    NO_CREDIT: {"type": "error", "error": {"type": "invalid_request_error", "message": NO_CREDIT}},
    BAD_KEY: [{"error": {"code": 400, "message": BAD_KEY, "status": "INVALID_ARGUMENT"}}],
    "Kontoen er stengt.": {"error": "Kontoen er stengt."},
}


@pytest.mark.parametrize("words", ACCOUNT_FAILURES)
@pytest.mark.parametrize("count", [31, 100])
def test_an_account_that_fails_with_400_stops_at_once(label, server, words, count):
    label(stories(30))
    server.script = lambda request: (400, ACCOUNT_FAILURES[words], {})
    with pytest.raises(CitydeskError, match=rf"\(400: {words}\)"):
        label(stories(count), connections=2)
    assert len(server.requests) <= 30 + 4
    server.script = lambda request: None
    assert label(stories(32)).llm["asked"] == 2


@pytest.mark.parametrize("words", ["The maximum context length is 4096 tokens.", "Blocked."])
def test_a_400_for_some_articles_costs_only_their_labels(label, server, words):
    server.script = lambda request: failure(400, words) if "Story 1" in question(request) else None
    assert label(stories(30)).llm["answers"]["refused"] == 11
    server.script = lambda request: None
    assert is_right(label(stories(30)))


def test_an_address_with_a_password_is_refused_unseen():
    with pytest.raises(ValueError, match="no password") as error:
        LabelSettings(llm={"url": "http://me:hunter2@127.0.0.1/v1", "model": "m"})
    assert "hunter2" not in str(error.value)


def test_refused_options_are_dropped(label, server):
    complaints = {
        "max_tokens": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        "temperature": "Unsupported value: 'temperature' does not support 0 with this model.",
        "response_format": "This model does not support json_schema.",
    }
    server.script = lambda request: next(
        (failure(400, text) for name, text in complaints.items() if name in request), None
    )
    assert is_right(label(stories(12), connections=4))
    assert server.requests[-1]["max_completion_tokens"] > 1000
    assert len(server.requests) <= 12 + 3 * 4


def test_bad_answers_are_counted_and_are_no_label(label, server):
    bad = [
        reply(None),
        reply("local", "length"),
        reply(None, refusal="I cannot"),
        reply("It could be local"),
        reply("local", prompt_tokens=4096),
    ]
    server.script = lambda request: next(
        (response for n, response in enumerate(bad) if f"Story {n} " in question(request)), None
    )
    result = label(stories(15))
    assert result.articles["locality"].tolist() == [""] * 5 + right_labels(stories(10, start=5))
    counts = {"local": 7, "nonlocal": 3, "empty": 1, "cut": 2, "refused": 1, "rambling": 1}
    assert result.llm["answers"] == counts
    assert label(stories(15)).llm["asked"] == 0
    assert label(stories(15), max_tokens=500).llm["asked"] == 5


def test_one_label_for_everything_stops_before_the_rest_is_paid_for(label, server):
    server.script = lambda request: reply("local")
    with pytest.raises(CitydeskError, match="nearly every article the same label"):
        label(stories(1000))
    assert len(server.requests) == 200
    assert label(stories(20), max_same_share=1).summary()["localities"]["local"] == 20


def test_a_model_is_checked_against_the_editors(label):
    articles = stories(60)
    result = label(articles.assign(locality=right_labels(articles)), audit=30)
    assert result.llm["asked"] == 30
    assert result.quality["llm"].balanced_accuracy == 1
    with pytest.raises(CitydeskError, match="no better than chance"):
        label(articles.assign(locality=np.resize(["local", "nonlocal"], 60)))


@pytest.mark.slow
def test_a_killed_run_resumes(label, server, tmp_path):
    stories(40).to_csv(tmp_path / "in.csv", index=False)
    half_way, killed = threading.Event(), threading.Event()

    def script(request):
        if request["number"] == 20 + 3:  # all four connections now wait, so 20 answers are in
            half_way.set()
        if request["number"] >= 20:
            killed.wait(60)

    server.script = script
    arguments = "label in.csv --out out.csv --home Springfield --steps llm --cache cache"
    llm = f"--llm-url {server.url} --llm-model scripted --connections 4"
    command = [sys.executable, "-m", "citydesk.cli", *arguments.split(), *llm.split()]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        reached = half_way.wait(60)
        process.kill()
    killed.set()
    assert reached
    result = label(stories(40))
    assert is_right(result)
    assert (result.llm["cached"], result.llm["asked"]) == (20, 20)


@pytest.mark.skipif("CITYDESK_TEST_LLM_URL" not in os.environ, reason="run it under .ci/ollama")
@pytest.mark.slow
def test_a_real_server_answers_and_its_tiny_model_is_stopped(tmp_path):
    llm = {name: os.environ[f"CITYDESK_TEST_LLM_{name.upper()}"] for name in ("url", "model")}
    settings = LabelSettings(home="Leeds, UK", steps=["llm"], llm=llm)
    towns = ["Leeds", "Tokyo", "Headingley", "Peru"]
    titles = [
        f"{event} in {town}"
        for event in ("Fire", "Vote", "Flood", "Fair", "Riot")
        for town in towns
    ]
    truth = ["local", "nonlocal"] * 10
    articles = pd.DataFrame({"article_id": range(20), "title": titles, "locality": truth})

    result = label_articles(articles[:2], settings, cache=tmp_path)
    assert set(result.articles["locality_source"]) == {"llm"}
    assert result.llm["prompt_tokens"] > 200
    with pytest.raises(CitydeskError, match=r"the same label|no better than chance"):
        label_articles(articles, settings, cache=tmp_path)
    unknown = LabelSettings(home="Leeds, UK", steps=["llm"], llm={**llm, "model": "unknown"})
    with pytest.raises(CitydeskError, match="does not serve the model"):
        label_articles(articles, unknown)
