import gzip
import tarfile

import pytest

from waypost_catalog.importing import packages
from waypost_tables.options import TableError

SRT = "1\n00:00:01,000 --> 00:00:02,000\nprivate\n"


def course(blocks):
    return {"course.xml": f'<course url_name="r" org="o" course="c" display_name="C">{blocks}</course>'}


@pytest.mark.parametrize("name", ["course", "course.tar.gz", "course.zip"])
def test_nothing_outside_the_export_is_read_or_written(site, tmp_path, name):
    (tmp_path / "private.srt").write_text(SRT)
    (tmp_path / "private.xml").write_text('<video display_name="private"/>')
    files = course(
        '<video url_name="../../private"/><video url_name="entity"/>'
        '<video url_name="v"><transcript language="en" src="../../private.srt"/></video>'
    )
    entity = f'<!DOCTYPE video [<!ENTITY e SYSTEM "{(tmp_path / "private.srt").as_uri()}">]><video>&e;</video>'
    escaping = {} if name == "course" else {"../written.xml": "x", str(tmp_path / "written.xml"): "x"}
    mirror = site.load(files | {"video/entity.xml": entity} | escaping, name, clean=False)
    assert (list(mirror.videos), mirror.videos["v"].subtitles) == (["v"], [])
    assert not list(tmp_path.parent.rglob("written.xml"))


@pytest.mark.parametrize("packed", [False, True])
def test_a_link_to_another_file_is_not_followed(site, tmp_path, packed):
    (tmp_path / "private.srt").write_text(SRT)
    path = site.write(course('<video url_name="v"><transcript language="en" src="a.srt"/></video>') | {"static/b": ""})
    (path / "static/a.srt").symlink_to(tmp_path / "private.srt")
    if packed:
        with tarfile.open(tmp_path / "course.tar", "w") as archive:
            archive.add(path, "course")
    assert site.importer().export(tmp_path / "course.tar" if packed else path)
    assert site.mirror().videos["v"].subtitles == []


@pytest.mark.parametrize("name", ["course.tar.gz", "course.zip"])
def test_an_archive_cannot_expand_without_bound(site, monkeypatch, name):
    monkeypatch.setattr(packages, "UNPACK_FREE_BYTES", 10_000)
    files = course('<html url_name="h" filename="h"/>') | {"html/h.html": " " * 3_000_000}
    with pytest.raises(TableError, match="expands to over"):
        site.load(files, name)
    assert site.mirror().courses == {}


def test_pointers_cannot_loop_or_multiply(site, monkeypatch):
    levels = {
        f"vertical/{at}.xml": f"<vertical>{f'''<vertical url_name='{(at + 1) % 25}'/>''' * 9}</vertical>"
        for at in range(25)
    }
    assert list(site.load(course('<vertical url_name="0"/>') | levels).courses) == ["course-v1:o+c+r"]
    monkeypatch.setattr(packages, "REPEAT_BYTES", 10_000)
    with pytest.raises(TableError, match="repeats over"):
        site.load(course('<html url_name="h" filename="h"/>' * 100) | {"html/h.html": "word " * 100})


def test_a_huge_tar_header_is_refused(site, tmp_path):
    header = tarfile.TarInfo("pax")
    header.type, header.size = tarfile.XHDTYPE, 2**32
    (tmp_path / "a.tar.gz").write_bytes(gzip.compress(header.tobuf(tarfile.USTAR_FORMAT) + bytes(2048)))
    with pytest.raises(TableError, match="damaged"):
        site.importer().export(tmp_path / "a.tar.gz")


@pytest.mark.parametrize("name", ["course.tar.gz", "course.zip"])
@pytest.mark.parametrize("kept", [0, 0.5, 0.98])
def test_an_archive_that_was_cut_short_stores_nothing(site, name, kept):
    path = site.write(course('<video url_name="v" display_name="V"/>') | {"static/a": bytes(range(256)) * 9}, name)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(TableError, match="damaged or cut short"):
        site.importer().export(path)
    assert site.mirror().courses == {}


@pytest.mark.parametrize(
    ("files", "cause"), [({"a.csv": ""}, "no course export"), ({"a/course.xml": "", "b/course.xml": ""}, "several")]
)
def test_other_archives_are_told_apart(site, files, cause):
    with pytest.raises(TableError, match=cause):
        site.load(files)
