"""Who may read an article, in the words that sources use."""

import re

from citydesk.ingest.formats.table import name_key

FREE_NAMES = ("is_accessible_for_free", "is_free", "free")
PAYWALL_NAMES = (
    *("paywalled", "is_paywalled", "paywall", "behind_paywall", "premium", "is_premium", "paid"),
    *("is_paid", "subscriber_only", "subscribers_only", "members_only", *FREE_NAMES),
)
# These hold a word such as "free". A yes or no would not say which is which.
TIER_NAMES = (
    "content_tier",
    "access",
    "access_level",
    "access_rights",
    "visibility",
    "meta._jetpack_newsletter_access",
)

_FREE_KEYS, _TIER_KEYS = (set(map(name_key, names)) for names in (FREE_NAMES, TIER_NAMES))
_YES = re.compile(r"true|t|yes|y|x|on|1(\.0+)?|ja|oui|s[ií]|sim|wahr|vrai")
_NO = re.compile(r"false|f|no|n|off|0(\.0+)?|nei|nein|nee|nej|non|n[ãa]o|falsch|faux")
_PAID = re.compile(
    r"paywall(ed)?|premium|plus|paid|locked|metered|hard|soft|restricted|tiers|subscription"
    r"|(paid[ _-])?(subscriber|member)s?([ _-]?only)?"
)
_FREE = re.compile(r"free|public|open|unlocked|everyone|everybody|all")
_MISSING = ("", "null", "\\n", "none", "nan", "na", "n/a", "-")
# What WordPress shows in place of a post that has a password.
_PASSWORD_FORM = re.compile(
    r"""class=["']post-password-form|^(<p>)?There is no excerpt because this is a protected post"""
)


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def is_paywalled(column: str, cell: str) -> bool | None:
    """None where the cell does not tell."""
    word, key = cell.strip().lower(), name_key(column)
    if _PAID.fullmatch(word) or _FREE.fullmatch(word):
        return bool(_PAID.fullmatch(word))
    if key not in _TIER_KEYS and (_YES.fullmatch(word) or _NO.fullmatch(word)):
        return bool(_YES.fullmatch(word)) != (key in _FREE_KEYS)
    return None


def has_password(cell: str) -> bool:
    """The cell holds the password, or says whether there is one."""
    return not (is_missing(cell) or _NO.fullmatch(cell.strip().lower()))


def asks_for_password(markup: str) -> bool:
    return bool(_PASSWORD_FORM.search(markup))
