"""The texts that training reads."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence

import grpc

from waypost.catalog_mirror import CatalogMirror
from waypost_concept_extractor.documents import Document
from waypost_concept_extractor.files import Text
from waypost_concept_extractor.languages.detection import language_of
from waypost_encoders.concepts import video_document
from waypost_runtime.console import tell
from waypost_runtime.errors import failed_precondition

FEWEST_BYTES = 20_000
_LEAST_SHARE = 0.05


def catalog_texts(channel: grpc.Channel) -> list[Text]:
    """The videos that have subtitles, with the concepts that teachers gave them."""
    catalog = CatalogMirror(channel, with_text=True, only_videos=True)
    catalog.refresh()
    titles = {course_id: course.title for course_id, course in catalog.courses.items()}
    return [
        Text(video_id, video_document(video, titles), list(video.concepts) or None)
        for video_id, video in sorted(catalog.videos.items())
        if video.subtitles
    ]


def sample(texts: Sequence[Text], most_bytes: int) -> list[Text]:
    """In random order. Bytes of UTF-8 track tokens, and so time, better than characters do across scripts."""
    total = sum(text.document.ByteSize() for text in texts)
    if total < FEWEST_BYTES:
        raise failed_precondition(
            f"the concept tagger needs at least {FEWEST_BYTES // 1000} kB of subtitles, or of text in the files given; "
            f"it found {total // 1000} kB. Mining finds concepts without training."
        )
    kept, size = list[Text](), 0
    for text in random.Random(0).sample(list(texts), len(texts)):
        if size >= most_bytes:
            tell(f"Using a random {len(kept):,} of the {len(texts):,} texts.")
            break
        kept.append(text)
        size += text.document.ByteSize()
    return kept


def languages_of(documents: Iterable[Document]) -> list[str]:
    """Those with enough text to be learned."""
    sizes: Counter[str] = Counter()
    for document in documents:
        sizes[language_of(document.text)] += len(document.text.encode())
    return sorted(language for language, size in sizes.items() if size >= _LEAST_SHARE * sizes.total())
