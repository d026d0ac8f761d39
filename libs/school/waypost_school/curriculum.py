"""The school's courses, lessons and questions."""

import tomllib
from dataclasses import dataclass
from importlib import resources
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

SCHOOL_DAYS = 24 * 7
COURSE_DAYS = 10 * 7
QUESTIONS_PER_LESSON = 2


@dataclass(frozen=True)
class Curriculum:
    """Rows refer to each other by row number, with -1 for none. A course's lessons are adjacent and in order."""

    courses: pl.DataFrame
    lessons: pl.DataFrame
    questions: pl.DataFrame  # Those of lesson n start at row n * QUESTIONS_PER_LESSON.


def make_curriculum(rng: np.random.Generator, count: int) -> Curriculum:
    """Takes courses from the syllabus. Past its end they repeat as further editions, with their own ids and dates."""
    templates = tomllib.loads(resources.files(__package__).joinpath("syllabus.toml").read_text("utf-8"))["courses"]
    courses: list[dict[str, Any]] = []
    lessons: list[dict[str, Any]] = []
    for number in range(count):
        edition, template = number // len(templates), templates[number % len(templates)]
        sequels = [edition * len(templates) + n for n, t in enumerate(templates) if t.get("follows") == template["id"]]
        course = {
            "course_id": template["id"] + (f"-e{edition + 1}" if edition else ""),
            "title": template["title"] + (f", edition {edition + 1}" if edition else ""),
            "discipline": template["discipline"],
            "objectives": template["objectives"],
            "opens": template["week"] * 7 + (int(rng.integers(14)) if edition else 0),
            "sequel": next((sequel for sequel in sequels if sequel < count), -1),
            "first": len(lessons),
        }
        lessons += _lessons(template["chapters"], course, number)
        courses.append(course | {"length": len(lessons) - course["first"]})
    rank = np.arange(count) + rng.uniform(2, 8, count)
    return Curriculum(
        pl.DataFrame(courses).with_columns(popularity=1 / rank),
        _linked(pl.DataFrame(lessons), rng, len(templates)),
        _questions(lessons, courses, rng),
    )


def _lessons(chapters: dict[str, str], course: dict[str, Any], number: int) -> list[dict[str, Any]]:
    lines = [(chapter, line) for chapter, text in chapters.items() for line in text.splitlines()]
    lessons = []
    for position, (chapter, line) in enumerate(lines, 1):
        title, concept, meaning, required = (part.strip() for part in line.split("|"))
        requires = required.split("; ") if required else []
        builds_on = f" It builds on {' and '.join(requires)}." if requires else ""
        lessons.append(
            {
                "video_id": f"{course['course_id']}-{position:02}",
                "course_id": course["course_id"],
                "course_title": course["title"],
                "course": number,
                "chapter": chapter,
                "position": position,
                "title": title,
                "text": f"{concept[0].upper()}{concept[1:]}: {meaning}.{builds_on}",
                "concept": concept,
                "meaning": meaning,
                "requires": requires,
            }
        )
    return lessons


def _linked(lessons: pl.DataFrame, rng: np.random.Generator, per_edition: int) -> pl.DataFrame:
    """Adds what varies by lesson, and `basis`: the lesson that teaches its first prerequisite, in any course."""
    keys = list(
        zip(lessons["course"] // per_edition, lessons["concept"], lessons["requires"].list.first(), strict=True)
    )
    teaches = {(edition, concept): row for row, (edition, concept, _) in enumerate(keys)}
    return lessons.with_columns(
        basis=pl.Series([teaches.get((edition, required), -1) for edition, _, required in keys]),
        duration=rng.lognormal(np.log(340), 0.3, len(lessons)).clip(150, 780).round(),
        appeal=rng.normal(0, 0.6, len(lessons)),
        hardness=rng.normal(0, 0.6, len(lessons)) + (lessons["position"].to_numpy() - 12) / 20,
    )


def _questions(lessons: list[dict[str, Any]], courses: list[dict[str, Any]], rng: np.random.Generator) -> pl.DataFrame:
    """One question from meaning to term and one from term to meaning; the course's other lessons give the foils."""
    questions = []
    for lesson in lessons:
        course = courses[lesson["course"]]
        others = [
            other for other in lessons[course["first"] : course["first"] + course["length"]] if other is not lesson
        ]
        asked = {
            "concept": f"Which term means {lesson['meaning']}?",
            "meaning": f"Which of these best describes the term \u201c{lesson['concept']}\u201d?",
        }
        for number, (answer, text) in enumerate(asked.items(), 1):
            foils = [others[n][answer] for n in rng.choice(len(others), 3, replace=False)]
            questions.append(
                {
                    "question_id": f"{lesson['video_id']}-q{number}",
                    "course_id": lesson["course_id"],
                    "video_id": lesson["video_id"],
                    "test_id": f"{lesson['course_id']}: {lesson['chapter']}",
                    "concepts": [lesson["concept"]],
                    "text": text,
                    "options": sorted([lesson[answer], *foils]),
                    "offset": rng.normal(0.5 * (number - 1), 0.4),
                }
            )
    return pl.DataFrame(questions)
