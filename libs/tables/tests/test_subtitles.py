import pytest

from waypost_tables import limits
from waypost_tables.options import TableError
from waypost_tables.subtitles import parse_subtitles, read_subtitles

CUES = [(1.5, 3, "If a < b,\nswap"), (3, 64.25, "café & 树")]
SRT = "1\n00:00:01,500 --> 00:00:03,000\n<i>If</i> a < b,\nswap\n\n2\n00:00:03,000 --> 00:01:04,250\ncafé &#38; 树\n"
VTT = (
    "WEBVTT\n\nNOTE not said\n\nfirst\n00:01.500 --> 00:03.000 align:start\n<v Ann>If a &lt; b,\nswap\n\n"
    "00:03.000 --> 01:04.250\ncafé &amp; <c.x>树</c>\n"
)
SBV = "0:00:01.500,0:00:03.000\nIf a < b,\nswap\n\n0:00:03.000,0:01:04.250\ncafé & 树\n"
SJSON = '{"start": [3000, 0, 1500], "end": [64250, 9, 3000], '
SJSON += '"text": ["<i>café</i> &amp; 树", "", "If a &lt; b,\\nswap"]}'


@pytest.mark.parametrize("text", [SRT, VTT, SBV, SJSON, SRT[2:], f"0\n00:00:00,000 --> 00:00:01,000\n\n\n\ufeff{SRT}"])
@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_every_format_gives_the_same_cues(text, encoding, line_end):
    transcript = parse_subtitles(f"\n{text}".replace("\n", line_end).encode(encoding))
    assert (transcript.cues, transcript.rejects) == (CUES, [])


def test_roll_up_captions_say_each_line_once():
    blocks = [("00.000", "02.000", "one"), ("02.000", "02.010", "one"), ("02.010", "04.000", "one\ntwo")]
    blocks += [("04.000", "06.000", "two")]
    text = "WEBVTT\n\n" + "".join(f"00:{start} --> 00:{end}\n{lines}\n\n" for start, end, lines in blocks)
    assert [cue.text for cue in parse_subtitles(text.encode()).cues] == ["one", "two", "two"]


def test_a_broken_cue_costs_only_itself():
    transcript = parse_subtitles(f"\n{SRT}\n3\n00:0x:00,000 --> 00:02:00,000\nlost\n".encode())
    assert (transcript.cues, [line for line, _ in transcript.rejects]) == (CUES, [11])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"Dear all,", "line 1: 'Dear all,' is not how"),
        (b'{"start": [1], "end": [], "text": []}', "differ in length"),
        (SRT.replace("树", "").encode("cp1252"), "line 8: the text is not utf-8.*--encoding"),
        (b" " * (limits.SUBTITLE_BYTES + 1), "at most 8 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_named_with_its_cause(tmp_path, data, cause):
    (tmp_path / "a.srt").write_bytes(data)
    with pytest.raises(TableError, match=rf"a\.srt.*{cause}"):
        read_subtitles(tmp_path / "a.srt")
