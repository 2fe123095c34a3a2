"""The site's token and the editors' password. Each is made on first use."""

import os
import secrets
from pathlib import Path

from filelock import FileLock

from citydesk.errors import CitydeskError

TOKEN_VARIABLE, PASSWORD_VARIABLE = "CITYDESK_TOKEN", "CITYDESK_PASSWORD"
SHORTEST_PASSWORD = 12


def find_token(path: Path) -> str:
    token = _find(TOKEN_VARIABLE, path, secrets.token_urlsafe(32))
    if not (token.isascii() and token.isprintable()):
        raise CitydeskError(f"The token must be plain ASCII. Change {TOKEN_VARIABLE} or {path}.")
    return token


def find_password(path: Path, token: str) -> str:
    password = _find(PASSWORD_VARIABLE, path, secrets.token_hex(10))
    if len(password) < SHORTEST_PASSWORD or not password.isprintable() or password == token:
        raise CitydeskError(
            f"The editors' password must be one line of {SHORTEST_PASSWORD} characters or more, "
            f"in UTF-8, and not the token. Change {PASSWORD_VARIABLE} or {path}."
        )
    return password


def _find(variable: str, path: Path, new: str) -> str:
    """From the environment, or else from a file that only its owner can read."""
    if secret := os.environ.get(variable, "").strip():
        return secret
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            path.touch(mode=0o600)
        if not (secret := path.read_text("utf-8-sig", "surrogateescape").strip()):
            path.write_text(f"{new}\n")
    return secret or new
