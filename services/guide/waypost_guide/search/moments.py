"""Where in a video a query is taught, and the address of that second."""

from collections.abc import Iterator, Mapping
from urllib.parse import parse_qsl, urlencode, urlsplit

from waypost.catalog.v1.catalog_pb2 import Video
from waypost.guide.v1.guide_pb2 import Moment

_MOST, _APART_SECONDS, _LEAST_SHARE = 3, 20, 0.5


def web_address(url: str, second: float | None = None) -> str:
    """Empty unless it is http or https, since a page would run a `javascript:` one."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    if parts.scheme not in ("http", "https"):
        return ""
    if second is None:
        return url
    if (parts.hostname or "").removeprefix("www.") in ("youtube.com", "youtu.be"):
        return parts._replace(query=urlencode(dict(parse_qsl(parts.query)) | {"t": f"{int(second)}s"})).geturl()
    return parts._replace(fragment=f"t={int(second)}").geturl()


def moments_in(video: Video, rarities: Mapping[str, float], url: str) -> Iterator[Moment]:
    """The cues that, with the next one, hold most of the query's terms; among equals the earliest."""
    found = []
    for track in video.subtitles:
        texts = [text.casefold() for text in track.texts]
        holders = {term: {cue for cue, text in enumerate(texts) if term in text} for term in rarities}
        for cue in set().union(*holders.values()):
            weight = sum(rarities[term] for term, cues in holders.items() if cue in cues or cue + 1 in cues)
            found.append((-weight, track.starts[cue], " ".join(" ".join(track.texts[cue : cue + 2]).split())))
    starts: list[float] = []
    for weight, start, text in sorted(found):
        if len(starts) == _MOST or -weight < _LEAST_SHARE * sum(rarities.values()) * bool(starts):
            return
        if all(abs(start - other) >= _APART_SECONDS for other in starts):
            starts.append(start)
            yield Moment(start=start, text=text, url=web_address(url, start))
