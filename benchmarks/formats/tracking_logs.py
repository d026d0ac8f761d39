"""Times `waypost import` on a folder of gzipped tracking logs, beside `ralph convert` on the same lines.

Usage: python benchmarks/formats/tracking_logs.py [LINES]

The logs are generated, and hold only event types that Ralph converts, so that it does its whole job on each line.
Waypost also joins the events into viewings and commits them to a fresh embedded store. Both times include start-up.
"""

import gzip
import json
import random
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

RALPH = "ralph-malph[cli]==5.1.0"
ENVIRONMENT = Path(__file__).resolve().parents[2] / ".tools" / "ralph"
FILES = 4
SITE = "https://lms.example.org"
BROWSER = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0.0.0 Safari/537.36"


def sitting(dice: random.Random, learners: int, start: datetime) -> Iterator[dict[str, object]]:
    """One learner opens a page and watches its video, with some seeks and pauses."""
    learner, video = dice.randrange(1, learners + 1), dice.randrange(500)
    course, block = f"course-v1:Generated+C{video % 10}+2026", {"id": f"{video:032x}", "code": "html5"}
    path = f"/courses/{course}/courseware/{video // 10:032x}/{video:032x}/"

    def event(seconds: float, name: str, payload: dict[str, object]) -> dict[str, object]:
        request = path if name == path else "/event"
        line: dict[str, object] = {
            "username": f"learner{learner}",
            "ip": f"192.0.2.{learner % 250}",
            "agent": BROWSER,
            "host": "lms.example.org",
            "referer": SITE + path,
            "accept_language": "en-US,en;q=0.9",
            "time": (start + timedelta(seconds=seconds)).isoformat(),
            "context": {"user_id": learner, "org_id": "Generated", "course_id": course, "path": request},
            "event_type": name,
            # Ralph fails on a video event whose payload is JSON text, as browsers log it.
            "event": json.dumps(payload) if name == path else payload,
        }
        if name == path:
            return line | {"event_source": "server", "page": None}
        return line | {"event_source": "browser", "name": name, "page": SITE + path, "session": f"{learner:032x}"}

    yield event(0, path, {"POST": {}, "GET": {}})
    yield event(1, "load_video", block)
    clock, position = 2.0, 0.0
    for _ in range(dice.randint(1, 4)):
        yield event(clock, "play_video", block | {"currentTime": position})
        watched = dice.uniform(5, 120)
        clock, position = clock + watched, position + watched
        yield event(clock, "pause_video", block | {"currentTime": position})
        if dice.random() < 0.4:
            yield event(
                clock + 1,
                "seek_video",
                block | {"old_time": position, "new_time": position + 30, "type": "onSlideSeek"},
            )
            position += 30
        clock += 5


def generate(folder: Path, lines: int) -> None:
    dice, start = random.Random(0), datetime(2026, 3, 1, tzinfo=UTC)
    for day in range(FILES):
        events: list[dict[str, object]] = []
        while len(events) < lines // FILES:
            events += sitting(dice, max(lines // 100, 1), start + timedelta(days=day, seconds=dice.uniform(0, 85_000)))
        with gzip.open(folder / f"tracking.log-{day}.gz", "wt", compresslevel=6) as file:
            for event in sorted(events[: lines // FILES], key=lambda event: str(event["time"])):
                file.write(json.dumps(event) + "\n")


def timed(command: str) -> tuple[float, float]:
    """Seconds by the clock, and of CPU."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(["bash", "-o", "pipefail", "-c", command], check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(lines: int) -> None:
    subprocess.run(["uv", "venv", "--quiet", "--allow-existing", "--python", "3.11", ENVIRONMENT], check=True)
    subprocess.run(["uv", "pip", "install", "--quiet", "--python", ENVIRONMENT, RALPH], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        (logs := Path(scratch, "logs")).mkdir()
        generate(logs, lines)
        here, ralph = shlex.quote(scratch), shlex.quote(str(ENVIRONMENT / "bin" / "ralph"))
        waypost = f"{shlex.quote(sys.executable)} -m waypost_cli --home {here}/home"
        convert = f"{ralph} convert -f edx -t xapi -p {SITE} -u ee241f8b-174f-5bdb-bae9-c09de5fe017f"
        times = {
            "waypost import": timed(f"{waypost} import {here}/logs"),
            "ralph convert": timed(f"gzip -dc {here}/logs/* | {convert} > {here}/statements"),
        }
        timed(f"{waypost} export behaviours --output csv > {here}/viewings")
        counts = {name: Path(scratch, name).read_bytes().count(b"\n") for name in ("statements", "viewings")}
    print(
        f"{lines:,} lines: Ralph wrote {counts['statements']:,} statements, Waypost {counts['viewings'] - 1:,} viewings"
    )
    for name, (seconds, cpu) in times.items():
        print(f"{name:15} {seconds:6.1f} s {cpu:6.1f} CPU s {lines / seconds:9,.0f} lines a second")
    print(f"Waypost is {times['ralph convert'][0] / times['waypost import'][0]:.1f} times as fast")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200_000)
