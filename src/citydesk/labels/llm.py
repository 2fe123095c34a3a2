"""Ask an LLM about many articles: several at a time, and each only once."""

from collections import ChainMap, Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from threading import Event
from typing import Any

import pandas as pd
from tqdm import tqdm

from citydesk.errors import CitydeskError
from citydesk.labels.answers import OUTCOMES, AnswerCache, LLMAnswer
from citydesk.labels.prompt import PromptTemplate
from citydesk.labels.settings import LabelSettings

MAX_FAILURES = 8  # of requests that failed every retry, before we stop trying others


class LLM:
    def __init__(self, settings: LabelSettings, template: str, cache: Path | None) -> None:
        self.settings = llm = settings.llm
        self.template = PromptTemplate(template, settings)
        self._cache = AnswerCache(cache, f"{llm.max_tokens} {llm.reasoning_effort}")
        self._new: dict[str, LLMAnswer] = {}
        self._known = ChainMap(self._new, self._cache.answers)

    def _prompts(self, articles: pd.DataFrame) -> tuple[list[str], dict[str, str]]:
        """Each article's key, and the prompts that have no answer yet."""
        model, prompts = self.settings.model, self.template.render(articles)
        keys = [sha256(f"{model}\0{prompt}".encode()).hexdigest()[:32] for prompt in prompts]
        pairs = zip(keys, prompts, strict=True)
        return keys, {key: prompt for key, prompt in pairs if key not in self._known}

    def count_uncached(self, articles: pd.DataFrame) -> int:
        return len(self._prompts(articles)[1])

    def answers(self, articles: pd.DataFrame, *, progress: bool = True) -> list[LLMAnswer]:
        keys, prompts = self._prompts(articles)
        if prompts and (failures := self._ask(prompts, progress)):
            key, reason = next(iter(failures.items()))
            left = len(prompts.keys() - self._new.keys())
            article = articles["article_id"].iloc[keys.index(key)]
            raise CitydeskError(
                f"{self.settings.url} left {left:,} articles unanswered, {article!r} among "
                f"them: {reason}. Answers so far are kept: check the server, and run again."
            )
        return [self._known[key] for key in keys]

    def _ask(self, prompts: dict[str, str], progress: bool) -> dict[str, str]:
        from citydesk.labels import client  # late, as openai is slow to import

        failures: dict[str, str] = {}
        stopped = Event()

        def ask(key: str) -> LLMAnswer:
            if len(failures) < MAX_FAILURES and not stopped.is_set():
                try:
                    self._new[key] = chat.ask(prompts[key])
                    self._cache.add(key, self._new[key])
                except client.RequestRejected as error:  # not cached: the server may be at fault
                    self._new[key] = LLMAnswer("refused", str(error))
                except client.RequestFailed as error:
                    failures[key] = str(error)
                except CitydeskError:  # it would be the same for every article
                    stopped.set()
                    raise
            return self._new.get(key, LLMAnswer("empty"))

        tokens = sum(self._tokens().values())
        with (
            closing(client.ChatClient(self.settings)) as chat,
            ThreadPoolExecutor(self.settings.connections) as pool,
            tqdm(
                total=len(prompts), desc="Asking the LLM", unit=" articles", disable=not progress
            ) as bar,
        ):
            try:
                for future in as_completed([pool.submit(ask, key) for key in prompts]):
                    answer = future.result()
                    tokens += answer.prompt_tokens + answer.completion_tokens
                    bar.set_postfix_str(f"{tokens:,} tokens", refresh=False)
                    bar.update(len(failures) < MAX_FAILURES)
            finally:
                pool.shutdown(cancel_futures=True)  # what is in flight still reaches the cache
        return failures

    def _tokens(self) -> dict[str, int]:
        return {
            "prompt_tokens": sum(answer.prompt_tokens for answer in self._new.values()),
            "completion_tokens": sum(answer.completion_tokens for answer in self._new.values()),
        }

    def summary(self, answers: list[LLMAnswer]) -> dict[str, Any]:
        counts = Counter(answer.outcome for answer in answers)
        return {
            "model": self.settings.model,
            "prompt": self.template.version,
            "answers": {outcome: counts[outcome] for outcome in OUTCOMES},
            "asked": len(self._new),
            "cached": len(answers) - len(self._new),
            **self._tokens(),
        }
