"""A client for an OpenAI-compatible chat server."""

import os
import re
from typing import Any

import openai

from citydesk.errors import CitydeskError
from citydesk.labels.answers import LLMAnswer, outcome_of
from citydesk.labels.settings import KEY_VARIABLE, LABELS, LLMSettings

REASONING_TOKENS = 2048
RESPONSE_FORMAT = {
    "type": "json_schema",
    "json_schema": {
        "name": "locality",
        "strict": True,
        "schema": {
            "type": "object",
            "properties": {"locality": {"type": "string", "enum": list(LABELS)}},
            "required": ["locality"],
            "additionalProperties": False,
        },
    },
}
OPENAI_ADDRESS = re.compile(r"https://([a-z]+\.)?api\.openai\.com(:443)?(/|$)", re.IGNORECASE)
ABOUT_THE_TEXT = re.compile(r"context.length|too long|content.(filter|policy)", re.IGNORECASE)
HARMLESS_PROMPT = 'Answer with this JSON: {"locality": "local"}'


class RequestFailed(Exception):
    """The server failed on this request, after every retry. Another may still succeed."""


class RequestRejected(Exception):
    """The server will not take this request, for its length or its content."""


class _OtherVendor(openai.OpenAI):
    """Leaves out the headers from OPENAI_ORG_ID, OPENAI_PROJECT_ID and OPENAI_CUSTOM_HEADERS."""

    @property
    def default_headers(self) -> dict[str, Any]:
        return {
            "Accept": "application/json",
            "Authorization": f"Bearer {self.api_key}",
            "Content-Type": "application/json",
            "User-Agent": "citydesk",
        }


class ChatClient:
    def __init__(self, settings: LLMSettings) -> None:
        self.settings = settings
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise CitydeskError(f"{KEY_VARIABLE} holds a character that no key has. Copy it again.")
        vendor = openai.OpenAI if OPENAI_ADDRESS.match(str(settings.url)) else _OtherVendor
        self._client = vendor(
            base_url=settings.url,
            api_key=self._key or "none",  # never OPENAI_API_KEY, which is for one vendor's eyes
            timeout=settings.timeout_seconds,
            max_retries=settings.retries,
        )
        self._options: dict[str, Any] = {
            "temperature": 0,
            "max_tokens": settings.max_tokens,
            "response_format": RESPONSE_FORMAT,
        }
        if settings.reasoning_effort:
            self._options["reasoning_effort"] = settings.reasoning_effort

    def close(self) -> None:
        self._client.close()

    def ask(self, prompt: str) -> LLMAnswer:
        try:
            return self._complete(prompt)
        except RequestRejected as error:
            if not ABOUT_THE_TEXT.search(str(error)):
                self._require_service()
            raise

    def _require_service(self) -> None:
        """Anthropic and Gemini answer 400 to a spent credit or a bad key, as to a bad article."""
        try:
            self._complete(HARMLESS_PROMPT)
        except RequestRejected as error:
            raise CitydeskError(
                f"{self.settings.url} gave no label, even for a harmless line ({error}). Check "
                f"{KEY_VARIABLE}, the account's credit and the model. Answers so far are kept."
            ) from None

    def _complete(self, prompt: str) -> LLMAnswer:
        while True:
            options = dict(self._options)
            try:
                return self._read(
                    self._client.chat.completions.create(
                        model=str(self.settings.model),
                        messages=[{"role": "user", "content": prompt}],
                        **options,
                    )
                )
            except openai.APIStatusError as error:
                if not self._drop_refused_option(error, options):
                    raise self._translate(error) from None
            except openai.APITimeoutError:
                seconds = self.settings.timeout_seconds
                raise RequestFailed(f"no answer in {seconds:g} s (timeout_seconds)") from None
            except openai.APIConnectionError:
                raise RequestFailed("no connection") from None
            except AttributeError, LookupError, TypeError, ValueError:
                raise RequestFailed("its reply was no chat completion") from None

    def _read(self, completion: Any) -> LLMAnswer:
        if failure := getattr(completion, "error", None):  # gateways send one with status 200
            raise RequestFailed(self._redact(_message(failure)))
        choice, usage = completion.choices[0], completion.usage
        read = (usage and usage.prompt_tokens) or 0
        written = (usage and usage.completion_tokens) or 0
        message = choice.message
        outcome = outcome_of(message.content, choice.finish_reason, message.refusal)
        if read >= self.settings.context_tokens:  # Ollama cuts a prompt and says nothing
            outcome = "cut"
        excerpt = self._redact(message.content or message.refusal or "")
        return LLMAnswer(outcome, excerpt, read, written)

    def _drop_refused_option(self, error: openai.APIStatusError, sent: dict[str, Any]) -> bool:
        """Reasoning models refuse temperature and max_tokens, and some servers a schema."""
        if error.status_code not in (400, 422) or error.code == "context_length_exceeded":
            return False
        complaint = error.message.replace("json_schema", "response_format")
        for name in ("max_tokens", "temperature", "response_format", "max_completion_tokens"):
            if name in sent and name in complaint and "context length" not in complaint:
                if name == "max_tokens" and self._options.get(name):
                    self._options["max_completion_tokens"] = max(sent[name], REASONING_TOKENS)
                self._options.pop(name, None)
                return True
        return False

    def _translate(self, error: openai.APIStatusError) -> Exception:
        url, model, status = self.settings.url, self.settings.model, error.status_code
        reason = f"{status}: {self._redact(_message(error.body or error.message))}"
        if status in (401, 403):
            return CitydeskError(f"{url} refused the key ({reason}). Set {KEY_VARIABLE} to yours.")
        if status in (404, 405):
            return CitydeskError(
                f"{url} does not serve the model {model!r} ({reason}). "
                "Check its name, and the address, which usually ends in /v1."
            )
        return RequestRejected(reason) if status in (400, 413, 422) else RequestFailed(reason)

    def _redact(self, text: str) -> str:
        """One short line. Some servers repeat the key in their complaint."""
        hidden = text.replace(self._key, "***") if self._key else text
        return " ".join(hidden.split())[:160]


def _message(body: object) -> str:
    """The words in an error's body. Gemini wraps the usual object in a list."""
    match body:
        case [inner, *_] | {"error": dict(inner)}:
            return _message(inner)
        case {"message": str(message)} if message:
            return message
    return str(body)
