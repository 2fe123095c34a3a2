"""The signed cookie, and the token that shows that a form came from one of the desk's pages."""

import hmac
from dataclasses import dataclass, field
from unicodedata import normalize

from fastapi import HTTPException, Request
from starlette.middleware.sessions import SessionMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send
from wtforms import Form
from wtforms.csrf.session import SessionCSRF

LOGIN_SECONDS = 12 * 3600
FORGED = "This form is too old, or did not come from the desk. Nothing was changed."


@dataclass(frozen=True)
class Keys:
    site: str  # the store's identity
    secret: str = field(repr=False)
    passwords: tuple[str, ...] = field(repr=False)

    @property
    def signing_key(self) -> str:
        """A new password or token ends every login."""
        return hmac.new(self.secret.encode(), repr(self.passwords).encode(), "sha256").hexdigest()

    def admit(self, guess: str) -> bool:
        return any(hmac.compare_digest(_typed(guess), _typed(one)) for one in self.passwords)


def _typed(password: str) -> bytes:
    return normalize("NFC", password.strip()).encode()


def is_https(request: Request) -> bool:
    """A proxy need not be trusted for this: whoever lies about it only locks themselves out."""
    return "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))


class CookieMiddleware:
    """A cookie that was set over HTTPS is never sent without it."""

    def __init__(self, app: ASGIApp, keys: Keys) -> None:
        name = f"citydesk-{keys.site[:8]}"  # browsers share cookies between ports
        self._apps = {
            https: SessionMiddleware(
                app, keys.signing_key, name, LOGIN_SECONDS, "/desk", https_only=https
            )
            for https in (False, True)
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._apps[is_https(Request(scope))](scope, receive, send)


class _TokenForm(Form):
    class Meta:
        csrf, csrf_class = True, SessionCSRF
        csrf_time_limit = None  # it ends with the cookie


def _form(request: Request, sent: object = None) -> Form:
    secret = request.app.state.keys.signing_key.encode()
    return _TokenForm(sent, meta={"csrf_secret": secret, "csrf_context": request.session})


def form_token(request: Request) -> str:
    return str(_form(request).csrf_token.current_token)


async def require_form_token(request: Request) -> None:
    if request.method == "POST":
        sent = await request.form()
        is_text = isinstance(sent.get("csrf_token"), str)
        if not (is_text and _form(request, sent).validate()):
            raise HTTPException(403, FORGED)
