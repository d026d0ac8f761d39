import gzip
import json
from datetime import UTC, datetime

import pytest

from waypost_log_ingest.formats import json_files
from waypost_log_ingest.formats.files import is_platform_log
from waypost_tables.options import ReadOptions, TableError


@pytest.fixture
def play(write):
    return write.log("play_video", {"id": "v1"}, "browser")


@pytest.mark.parametrize(
    "save", [str.encode, lambda text: gzip.compress(text.encode()), lambda text: text.encode("utf-16")]
)
def test_a_log_with_comments_prefixes_and_a_cut_line(read, rows, play, save):
    line = json.dumps(play)
    decoded = read(save(f"{line[:30]}\n# a note {{}}\n\n{line}\r\nMar  1 10:00:00 lms [tracking] - {line}\n{line}"))
    assert rows(decoded, "line") == [(4,), (5,), (6,)]
    assert [reject.line for reject in decoded.rejects] == [1]


def test_a_bad_byte_costs_only_its_line(read, rows, play):
    line = json.dumps(play).encode()
    decoded = read(b"\n".join([line, line.replace(b"v1", b"\xff"), line]))
    assert (rows(decoded, "line"), len(decoded.rejects)) == ([(1,), (3,)], 1)


@pytest.mark.parametrize("block_bytes", [7, 64, 10_000])
@pytest.mark.parametrize(
    ("text", "lines"),
    [('[\n{"a": "]\\"{"},\n{\n"a": 2},{"a": 3}\n]\n', [2, 3, 4]), ('{"a": "]\\"{"}\n\n{"a": 2}\n{"a": 3}', [1, 3, 4])],
)
def test_documents_and_their_lines_do_not_depend_on_block_size(tmp_path, text, lines, block_bytes):
    (path := tmp_path / "events").write_text(text)
    found = [pair for block in json_files.documents(path, None, block_bytes) for pair in block]
    assert [(line, json.loads(document)["a"]) for line, document in found] == list(
        zip(lines, [']"{', 2, 3], strict=True)
    )


def test_a_whole_file_document_or_array(read, rows, play):
    assert rows(read(json.dumps(play, indent=2)), "line") == [(1,)]
    assert len(rows(read(json.dumps([play, play])), "line")) == 2


@pytest.mark.parametrize("cut", [1, 20])
def test_an_array_that_is_cut_short_is_an_error(read, play, cut):
    with pytest.raises(TableError, match="cut short"):
        read(json.dumps([play, play], indent=2)[:-cut])


def test_a_table_gets_its_kind_and_its_bad_rows_can_be_decoded_again(read, decode, rows):
    decoded = read("learner_id,course_id,time,kind,email\n1,c,2026-03-01,Page,a@b.test\n2,c,x@y.test,view,a@b.test\n")
    assert rows(decoded, "line", "kind", "activity") == [(2, "activity", "page")]
    (reject,) = decoded.rejects
    assert (reject.line, reject.learner_id, ".test" in repr(reject)) == (3, "2", False)
    mended = decode(json.loads(reject.payload) | {"time": "2026-03-01"})
    assert rows(mended, "learner_id", "kind", "activity") == [("2", "activity", "view")]


def test_rows_that_name_their_kind_are_not_read_as_heartbeats(read, rows):
    row = {"learner_id": "1", "kind": "pause", "video_id": "v", "position": 1, "time": "2026-03-01 11:00"}
    decoded = read(json.dumps(row), time_zone="Europe/Berlin")
    assert rows(decoded, "kind", "time") == [("pause", datetime(2026, 3, 1, 10, tzinfo=UTC))]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "learner_id,video_id,id,email\n1,v,1,a@b.test\n",
        "learner_id,question_id,correct,Grade/10\n1,q,1,10\n",
        'video_id,text\nv,"{""verb"": 1}"\n',
        '{"learner_id": "1", "video_id": "v", "name": "Ada", "context": "home"}\n',
        '{"video_id": "v", "name": "Intro", "data": 1}\n',
        '[{"course_id": "c", "title": "Physics"}]',
    ],
)
def test_plain_tables_are_no_platform_logs(tmp_path, text):
    (path := tmp_path / "table").write_text(text)
    assert not is_platform_log(path, ReadOptions())


def test_content_is_refused(read):
    with pytest.raises(TableError, match="holds no events"):
        read("video_id,title\nv,Intro\n")


def test_mooccubex_posts_take_their_course_from_the_relation_files(tmp_path, read, rows):
    for folder in ("entities", "relations"):
        (tmp_path / folder).mkdir()
    (tmp_path / "relations/course-comment.txt").write_text("C_7\tCm_1\n")
    (tmp_path / "relations/comment-reply.txt").write_text("Cm_1\tRp_1\n")
    post = {"user_id": 1, "text": "?", "create_time": "2020-01-01 10:00:00"}
    text = "\n".join(json.dumps(post | {"id": name}) for name in ("Cm_1", "Rp_1", "Cm_2"))
    assert rows(read(text, "entities/comment.json"), "course_id") == [("C_7",), ("C_7",), (None,)]
