"""The links of an article source: complete, and safe to put on a page."""

import re
from urllib.parse import urljoin

from citydesk.data.tables import web_address

_OTHER_SCHEME = re.compile(r"(?!https?:|localhost:)[a-z][a-z0-9+-]*:", re.IGNORECASE)
_SKIPPED_BY_BROWSERS = re.compile(r"^[\x00-\x20]+|[\t\r\n]")
_STARTS_WITH_HOST = re.compile(r"[\w-]+(?:\.[\w-]+)+(?::\d+)?/")


def has_other_scheme(link: str) -> bool:
    """True for javascript:, data: and whatever else is neither a web address nor part of one."""
    return bool(_OTHER_SCHEME.match(_SKIPPED_BY_BROWSERS.sub("", link)))


def absolute_link(link: str, base: str) -> str:
    """An http or https address, or nothing. `base` completes a relative link."""
    link = link.strip()
    if not link or has_other_scheme(link):
        return ""
    if _STARTS_WITH_HOST.match(base):
        base = f"https://{base}"
    try:
        relative = f"//{link}" if _STARTS_WITH_HOST.match(link) else link
        return web_address(link) or web_address(urljoin(web_address(base) or "https:", relative))
    except ValueError:
        return ""
