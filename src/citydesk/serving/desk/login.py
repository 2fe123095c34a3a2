"""One password field, for the editors' password or the service's token."""

import time
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse
from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from citydesk.serving.box.limits import network_of
from citydesk.serving.desk.pages import HOME, render
from citydesk.serving.desk.session import LOGIN_SECONDS

GUESSES = parse("10 per 15 minutes")
WRONG = "That is not the password."
TOO_MANY = "There have been too many wrong passwords. Try again in 15 minutes."
EXPIRED = "Your login has ended, so nothing was changed. Log in, and do it again."

router = APIRouter()


class LoggedOutError(Exception):
    pass


class GuessLimit(FixedWindowRateLimiter):
    """Wrong passwords from each network address, in one worker's memory."""

    def __init__(self) -> None:
        super().__init__(MemoryStorage())


def is_logged_in(request: Request) -> bool:
    """The cookie is signed anew with each message, so its own age would never run out."""
    return bool(time.time() < request.session.get("until", 0))


async def require_login(request: Request) -> None:
    if not is_logged_in(request):
        raise LoggedOutError


def ask_for_password(request: Request) -> Response:
    return RedirectResponse(f"{HOME}/login{'?expired=true' * (request.method == 'POST')}", 303)


@router.get("/login")
async def login_page(request: Request, expired: bool = False) -> Response:
    if is_logged_in(request):
        return RedirectResponse(HOME, 303)
    return render(request, "login.html", problem=EXPIRED if expired else "")


@router.post("/login")
async def log_in(request: Request, password: Annotated[str, Form()] = "") -> Response:
    guesses = request.app.state.guesses
    network = network_of(request.client.host if request.client else "")
    if not guesses.test(GUESSES, network):
        return render(request, "login.html", 429, problem=TOO_MANY)
    if not request.app.state.keys.admit(password):
        guesses.hit(GUESSES, network)
        return render(request, "login.html", 403, problem=WRONG)
    request.session.clear()
    request.session["until"] = time.time() + LOGIN_SECONDS
    return RedirectResponse(HOME, 303)


@router.post("/logout")
async def log_out(request: Request) -> Response:
    request.session.clear()
    return RedirectResponse(f"{HOME}/login", 303)
