"""The learning-style report as one HTML page: no script, and nothing to load."""

from collections import Counter

import jinja2

from waypost_pal.studies import coherence, markov
from waypost_pal.studies.styles import Styles


def render(styles: Styles, course_id: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("waypost_pal.studies", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"count": "{:,.0f}".format, "percent": _percent, "tally": Counter}
    return environment.get_template("page.html").render(
        course_id=course_id,
        totals=styles.totals,
        period=styles.period,
        tail=styles.tail.to_dicts(),
        courses=styles.courses.to_dicts(),
        disciplines=styles.disciplines.to_dicts(),
        coherence=styles.coherence.to_dicts(),
        sample_size=coherence.SAMPLE_SIZE,
        markov=markov,
    )


def _percent(share: float) -> str:
    """With more digits near the ends, where a sparsity of 99.88% differs from one of 100%."""
    nearest_end = min(share, 1 - share)
    return f"{share:.{0 if nearest_end == 0 or nearest_end >= 0.1 else 1 if nearest_end >= 0.01 else 2}%}"
