"""The templates' settings and filters, which the report and the editors' desk share."""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from citydesk.data.tables import timestamp
from citydesk.evaluation.ab import words as ab_words
from citydesk.report import words


def environment(*packages: str) -> Environment:
    """It finds the templates of these packages, and then the report's."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, "citydesk.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"percent": words.percent, "count": "{:,.0f}".format, "day": words.day}
    templates.filters["moment"] = timestamp
    templates.globals |= {"words": words, "ab_words": ab_words}
    return templates
