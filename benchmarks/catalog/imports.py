"""Times `waypost import` on a generated catalogue of the size of the PAL paper's, in three forms.

Usage: python benchmarks/catalog/imports.py [SHARE]

SHARE scales the number of courses. Each time is of the whole command on an embedded store, without enrichment.
"""

import io
import json
import os
import random
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

COURSES, VIDEOS, QUESTIONS = 4_124, 181_951, 1_026_303
OLX_SHARE = 0.05  # Of the courses.
CUES = 50

dice = random.Random(0)
WORDS = ["".join(dice.choices("etaoinshrdlu", k=dice.randint(2, 8))) for _ in range(5000)]
LINES = [" ".join(dice.choices(WORDS, k=8)) for _ in range(5000)]
STARTS, ENDS = [4.0 * at for at in range(CUES)], [4.0 * at + 3.5 for at in range(CUES)]


def write(path: Path, lines: Iterable[object]) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("w") as file:
        file.writelines(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines)


def write_table(path: Path, courses: int, videos: int) -> None:
    rows = (
        f"V_{at},C_{at % courses},{at // courses},{dice.choice(LINES)},600,{';'.join(dice.choices(WORDS, k=3))}"
        for at in range(videos)
    )
    write(path, chain(["video_id,course_id,position,title,duration,concepts"], rows))


def write_mooccubex(folder: Path, courses: int, videos: int, questions: int) -> None:
    """Each video is followed by an exercise."""

    def course(number: int) -> dict[str, object]:
        resources = [
            {"resource_id": f"{kind}_{at}", "titles": ["Week", dice.choice(LINES)], "chapter": f"{place // 5}.1"}
            for place, at in enumerate(range(number, videos, courses))
            for kind in ("V", "Ex")
        ]
        return {"id": f"C_{number}", "name": dice.choice(LINES), "resource": resources}

    recordings = (
        {"ccid": f"{at:032X}", "start": STARTS, "end": ENDS, "text": dice.choices(LINES, k=CUES)}
        for at in range(videos)
    )
    options = dict(zip("ABCD", WORDS, strict=False))
    problems = (
        {"problem_id": at, "exercise_id": f"Ex_{at % videos}", "content": dice.choice(LINES), "option": options}
        for at in range(questions)
    )
    write(folder / "course.json", map(course, range(courses)))
    write(folder / "video.json", recordings)
    write(folder / "problem.json", problems)
    write(folder / "video_id-ccid.txt", (f"V_{at}\t{at:032X}" for at in range(videos)))


def olx_files(course: int) -> Iterator[tuple[str, str]]:
    """A file for each video, transcript and problem, and as many of them as the paper's mean course has."""
    names = [f"{course}x{at}" for at in range(VIDEOS // COURSES)]
    units = "".join(f'<vertical><video url_name="{name}"/><problem url_name="{name}"/></vertical>' for name in names)
    yield "course.xml", f'<course url_name="r" org="O" course="{course}"><chapter>{units}</chapter></course>'
    for name in names:
        yield f"video/{name}.xml", f'<video display_name="{name}"><transcript language="en" src="{name}.srt"/></video>'
        yield f"problem/{name}.xml", f"<problem><p>{dice.choice(LINES)}</p><choice>a</choice></problem>"
        cues = (f"{at}\n00:{at:02}:00,000 --> 00:{at:02}:04,000\n{dice.choice(LINES)}\n\n" for at in range(CUES))
        yield f"static/{name}.srt", "".join(cues)


def write_olx(folder: Path, courses: int) -> None:
    folder.mkdir()
    for course in range(courses):
        with tarfile.open(folder / f"{course}.tar.gz", "w:gz", compresslevel=1) as archive:
            for name, text in olx_files(course):
                member = tarfile.TarInfo(f"course/{name}")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))


def time_import(what: str, home: Path, path: Path) -> None:
    command = [sys.executable, "-m", "waypost_cli", "--home", home, "import", "--no-enrich", path]
    with tempfile.TemporaryFile("w+") as told:
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stderr=told).pid, 0)
        seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
        told.seek(0)
        if status:
            sys.exit(told.read())
    print(f"{what:64} {seconds:6.1f} s {cpu:6.1f} CPU s {usage.ru_maxrss / 1024:6,.0f} MB", flush=True)


def main(share: float) -> None:
    courses, videos, questions = (round(count * share) for count in (COURSES, VIDEOS, QUESTIONS))
    exports = round(courses * OLX_SHARE)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        write_table(scratch / "videos.csv", courses, videos)
        write_mooccubex(scratch / "cube", courses, videos, questions)
        write_olx(scratch / "olx", exports)
        time_import(f"Table: {videos:,} videos", scratch / "a", scratch / "videos.csv")
        time_import("The same again", scratch / "a", scratch / "videos.csv")
        time_import(f"Open edX: {exports:,} archives of {VIDEOS // COURSES} videos", scratch / "b", scratch / "olx")
        time_import(f"MOOCCubeX: {videos:,} videos, {questions:,} questions", scratch / "c", scratch / "cube")
        time_import("One Open edX archive, added to that catalogue", scratch / "c", scratch / "olx/0.tar.gz")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1)
