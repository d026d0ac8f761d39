import csv
import io
from types import SimpleNamespace

from typer.testing import CliRunner

from waypost_pal.commands import app


def recommend(school, *arguments):
    return CliRunner().invoke(
        app, ["recommend", *arguments, "--output", "csv"], obj=SimpleNamespace(node=lambda: school.node)
    )


def test_rows_name_their_source_and_version(school):
    result = recommend(
        school, "art-fan-0", "stranger", "art-fan-0", "--top", "2", "--course", "law", "--model", "counts"
    )
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [(row["learner_id"], row["rank"], row["source"], row["model_version"]) for row in rows] == [
        ("art-fan-0", "1", "model", "pal-1"),
        ("art-fan-0", "2", "model", "pal-1"),
        ("stranger", "1", "fallback:no_history", "pal-1"),
        ("stranger", "2", "fallback:no_history", "pal-1"),
    ]
    assert all(row["video_id"].startswith("law") for row in rows)


def test_no_learners_give_a_header_and_a_hint(empty):
    result = recommend(empty, "--all")
    assert result.stdout == "learner_id,rank,video_id,score,source,reason,model_version\n"
    assert "waypost import" in result.stderr


def test_learners_or_all_must_be_given(empty):
    assert recommend(empty).exit_code == recommend(empty, "ann", "--all").exit_code == 2
