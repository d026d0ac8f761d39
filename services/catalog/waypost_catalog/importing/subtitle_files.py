"""Subtitle files on their own: each goes to the video that its name tells, or becomes a new one."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import grpc

from waypost.catalog.v1.catalog_pb2 import GetVideoRequest, Placement, Video
from waypost.catalog.v1.catalog_pb2_grpc import CatalogServiceStub
from waypost.catalog_mirror import CatalogMirror
from waypost_catalog.content import courses_of
from waypost_catalog.importing.export import Export
from waypost_catalog.importing.languages import language_tag, split_language
from waypost_catalog.importing.sending import Sender, track_of
from waypost_runtime.errors import ServiceError
from waypost_tables.options import TableError
from waypost_tables.subtitles import read_subtitles

_YOUTUBE_ID = re.compile(r"(?:^|^subs_|\[)([\w-]{11})\]?$")  # As Open edX and downloaders name files.
_DASHED_LANGUAGE = re.compile(r"(.+?)[-_ ]([a-z]{2}(?:[-_][A-Z]\w{1,3})?)")
_NUMBERING = re.compile(r"^\d+[\W_]+")


@dataclass
class _File:
    path: Path
    folder: Path  # Without a last part that names the language.
    name: str
    language: str
    video_ids: Sequence[str] = ()


def import_subtitles(channel: grpc.Channel, paths: Sequence[Path], export: Export) -> Counter[str]:
    """Counts the `file`s stored and the `new` videos."""
    mirror = CatalogMirror(channel, only_videos=True)
    mirror.refresh()
    files = _named(paths)
    names = _Names(mirror.videos, export.course_id)
    for file in files:
        names.match(file)
    # Among files for a course's videos, one that fits none is more likely misnamed than a video of its own.
    may_add = export.course_id or not any(mirror.videos[each].placements for file in files for each in file.video_ids)
    held = [place for video in mirror.videos.values() for place in video.placements]
    position = max((place.position for place in held if place.course_id == export.course_id), default=0)
    catalog, sender, counts = CatalogServiceStub(channel), Sender(channel), Counter[str]()
    stored: dict[tuple[str, str], Path] = {}
    known, chapters = set(mirror.videos), len({file.folder for file in files}) > 1
    for file in files:
        try:
            if len(file.video_ids) > 1:
                raise TableError(f"{file.path}: its name fits {len(file.video_ids)} videos; choose with --course-id")
            if not file.video_ids and not may_add:
                raise TableError(f"{file.path}: no video has this id or title; --course-id adds it to a course")
            video = Video(video_id=file.video_ids[0] if file.video_ids else file.name)
            if first := stored.get((video.video_id, file.language)):
                export.notes.append(f"{file.path}: skipped, since {first} is for the same video and language")
                continue
            transcript = read_subtitles(file.path, export.encoding)
            export.faults += [f"{file.path}, line {line}: {cause}" for line, cause in transcript.rejects]
            if not transcript.cues:
                raise TableError(f"{file.path}: it holds no cue")
            video.subtitles.append(track_of(transcript.cues, file.language))
            # Another course may have an "Introduction" too.
            if not export.course_id and video.video_id not in file.name and _differs(catalog, video):
                raise TableError(f"{file.path}: it would replace those of {video.video_id}; confirm with --course-id")
            if video.video_id not in known:
                video.title = _title(file.name)
                if export.course_id:
                    position += 1
                    chapter = file.folder.name if chapters else None
                    video.placements.append(Placement(course_id=export.course_id, position=position, chapter=chapter))
            elif export.course_id:
                video.placements.add(course_id=export.course_id)
            sender.add(video)
        except (TableError, ServiceError) as error:
            export.faults.append(str(error) if isinstance(error, TableError) else f"{file.path}: {error}")
            continue
        counts.update(file=1, new=int(video.video_id not in known))
        known.add(video.video_id)
        stored[video.video_id, file.language] = file.path
        sender.flush_if_full()
    sender.flush()
    return counts


def _differs(catalog: CatalogServiceStub, video: Video) -> bool:
    stored = catalog.GetVideo(GetVideoRequest(video_id=video.video_id)).video.subtitles
    return any(track.language == video.subtitles[0].language and track != video.subtitles[0] for track in stored)


def _named(paths: Sequence[Path]) -> list[_File]:
    """In the order of their numbers, and for each video with the likeliest spoken language first."""
    files = []
    for path in paths:
        name, language = split_language(unicodedata.normalize("NFC", path.name))
        files.append(_File(path, path.parent.resolve(), name, language))
    # A folder such as `de` names a language only beside another that does: `it` and `cs` are departments too.
    siblings = Counter(folder.parent for folder in {file.folder for file in files} if language_tag(folder.name))
    for file in files:
        if siblings[file.folder.parent] > 1 and (tag := language_tag(file.folder.name)):
            file.folder, file.language = file.folder.parent, file.language or tag
    folders = Counter(name for name, _ in {(file.name, file.folder) for file in files})
    common = os.path.commonpath([file.folder for file in files])
    for file in files:
        if folders[file.name] > 1:  # week1/intro.srt is not week2/intro.srt.
            file.name = (file.folder.relative_to(common) / file.name).as_posix()
    spoken = Counter(file.language for file in files)

    def order(file: _File) -> tuple[object, ...]:
        place = re.sub(r"\d+", lambda digits: digits[0].zfill(12), f"{file.folder}/{file.name}")
        return place, file.language != "", -spoken[file.language], not file.language.startswith("en"), file.language

    return sorted(files, key=order)


class _Names:
    """Finds videos by id, then by YouTube's id, then by title."""

    def __init__(self, videos: Mapping[str, Video], course_id: str) -> None:
        self._ids = videos.keys()
        self._by_name = defaultdict[str, list[str]](list)
        for video_id, video in videos.items():
            if not course_id or course_id in courses_of(video):
                for name in filter(None, {video.fingerprint, _bare(video.title)}):
                    self._by_name[name].append(video_id)

    def match(self, file: _File) -> None:
        file.video_ids = self._find(file.name)
        dashed = _DASHED_LANGUAGE.fullmatch(file.name)
        # Only a match shows that the end of intro-to-ml is not a language.
        if not file.video_ids and not file.language and dashed and (language := language_tag(dashed[2])):
            file.video_ids = self._find(dashed[1])
            file.language = language if file.video_ids else ""

    def _find(self, name: str) -> list[str]:
        if name in self._ids:
            return [name]
        name = name.rpartition("/")[2]
        youtube = _YOUTUBE_ID.search(name)
        keys = [f"youtube:{youtube[1]}" if youtube else "", _bare(name), _bare(_NUMBERING.sub("", name))]
        return next((self._by_name[key] for key in keys if key in self._by_name), [])


def _bare(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _title(name: str) -> str:
    name = name.rpartition("/")[2]
    title = _NUMBERING.sub("", name) or name
    title = title if " " in title else re.sub(r"[-_]+", " ", title)
    return title[:1].upper() + title[1:]
