"""From a post's category numbers to an article's category, subcategory and tags."""

from collections.abc import Mapping
from typing import NamedTuple

from citydesk.data.tables import category_key

DEFAULT_CATEGORY = 1  # WordPress makes it, and names it in the site's language

_UNCATEGORIZED = (
    "Be kategorijos|Bez kategorii|Bez tēmas|Chưa phân loại|Fără categorie|"
    "Geen categorie|Gun roinn-seòrsa|Heb Gategori|I pakategorizuar|"
    "Ikke kategoriseret|Ikke-kategoriseret|Isio-gawanyo|Määratlemata|"
    "Nekategorisano|Nekategorizirano|Neuvrščeni|Nezaradené|Nezařazené|"
    "Nicht kategorisiert|Niet gecategoriseerd|Non classifié(e)|Non classé|"
    "Okategoriserad|Okategoriserade|Ora ono kategorine|Rubriigitu|Sailkatugabeak|"
    "Sem categoria|Sen categorizar|Senkategoria|Sense categoria|Senza categoria|"
    "Sin categoría|Tak Berkategori|Tanpa Katagori|Ukategorisert|Uncategorised|"
    "Uncategorized|Unkategorisiert|Óflokkað|Χωρίς κατηγορία|Без категория|"
    "Без категорії|Без рубрики|Некатегоризирано|Некатегоризовано|"
    "دسته\u200cبندی نشده|سەھىپە ئايرىلمىغان|غير مصنف|هاوپۆلنه\u200cكراو|বিভাগবিহীন|"
    "வகைப்படுத்தப்படாதது|වර්ගීකරණය නොකළ|ไม่มีหมวดหมู่|က\u200bဏ္ဍ\u200b ခွဲမထား|"
    "კატეგორიის გარეშე|未分类|未分類|미분류"
)
# Some languages call it "general" or "other", which a newsroom may also call a section of its own.
_GENERAL = "Allgemein|Egyéb|Genel|General|Khác|Pelbagai|Yleinen|כללי|متفرق"
_UNCATEGORIZED_KEYS = frozenset(category_key(_UNCATEGORIZED).split("|"))
_GENERAL_KEYS = frozenset(category_key(_GENERAL).split("|"))


class WordPressCategory(NamedTuple):
    name: str
    parent: int


def is_uncategorized(name: str, is_default: bool = False) -> bool:
    """A default category that was renamed, say to News, is a category like any other."""
    key = category_key(name)
    return key in _UNCATEGORIZED_KEYS or (is_default and key in _GENERAL_KEYS)


def category_columns(
    numbers: list[int], categories: Mapping[int, WordPressCategory]
) -> dict[str, str]:
    """The top of the deepest category's branch, the level below it, and all names as tags."""

    def name(number: int) -> str:
        return categories[number].name

    def branch(number: int) -> list[int]:
        line = [number]
        while (parent := categories[line[0]].parent) in categories and parent not in line:
            line.insert(0, parent)
        return line

    known = [number for number in numbers if number in categories]
    filed = [n for n in known if not is_uncategorized(name(n), n == DEFAULT_CATEGORY)]
    deepest: list[int] = max(map(branch, filed), key=len, default=[])
    category, subcategory, *_ = (*map(name, deepest), "", "")
    return {"category": category, "subcategory": subcategory, "tags": "|".join(map(name, filed))}
