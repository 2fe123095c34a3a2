"""A list's id is the list itself, sealed. So an answer needs no write, and nobody can forge one."""

import base64
import secrets
import zlib
from hashlib import blake2b

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic_core import from_json, to_json

from citydesk.data.tables import CLOCK_SKEW, DAY, now
from citydesk.store.rows import ShownList

LIFETIME = DAY
NONCE_BYTES = 16
WINDOW_BITS, MEMORY_LEVEL = -10, 1  # no header, and little to set up for so short a text


def new_nonce(time: int) -> str:
    """It begins with the time, so the store's index of them grows at its end."""
    return (time.to_bytes(7) + secrets.token_bytes(NONCE_BYTES - 7)).hex()


class ListIds:
    def __init__(self, secret: bytes, kept: int) -> None:
        """No id outlives the row that shows it to be used, which is `kept` for so long."""
        self._cipher = AESGCM(blake2b(key=secret, person=b"list id", digest_size=32).digest())
        self._lifetime = min(LIFETIME, kept)

    def seal(self, shown: ShownList) -> str:
        nonce, content = bytes.fromhex(shown.list_id), to_json(shown[1:])
        packer = zlib.compressobj(1, wbits=WINDOW_BITS, memLevel=MEMORY_LEVEL)
        sealed = self._cipher.encrypt(nonce, packer.compress(content) + packer.flush(), None)
        return base64.urlsafe_b64encode(nonce + sealed).decode().rstrip("=")

    def open(self, list_id: str) -> ShownList | None:
        """None if it was never served, or has expired."""
        try:
            whole = base64.urlsafe_b64decode(f"{list_id}==")
            content = self._cipher.decrypt(whole[:NONCE_BYTES], whole[NONCE_BYTES:], None)
        except InvalidTag, ValueError:
            return None
        fields = from_json(zlib.decompress(content, WINDOW_BITS))
        shown = ShownList(whole[:NONCE_BYTES].hex(), *fields)
        return shown if -CLOCK_SKEW <= now() - shown.time < self._lifetime else None
