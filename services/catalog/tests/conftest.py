import io
import tarfile
import zipfile

import pytest

from waypost.catalog_mirror import CatalogMirror
from waypost_catalog.importing.files import ContentImport
from waypost_catalog.service import build


class Site:
    """A catalogue, and files to import into it."""

    def __init__(self, channel, folder):
        self.channel, self.folder = channel, folder

    def write(self, files, name="course"):
        """As a folder, or as the archive that the name's suffix tells."""
        path = self.folder / name
        files = {file: data.encode() if isinstance(data, str) else data for file, data in files.items()}
        if name.endswith(".zip"):
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                for file, data in files.items():
                    archive.writestr(file, data)
        elif name.endswith(".gz"):
            with tarfile.open(path, "w:gz", compresslevel=1) as archive:
                for file, data in files.items():
                    member = tarfile.TarInfo(file)
                    member.size = len(data)
                    archive.addfile(member, io.BytesIO(data))
        else:
            for file, data in files.items():
                (path / file).parent.mkdir(parents=True, exist_ok=True)
                (path / file).write_bytes(data)
        return path

    def importer(self, **options):
        return ContentImport(self.channel, None, **options)

    def load(self, files, name="course.zip", clean=True, **options):
        assert self.importer(**options).export(self.write(files, name)) is clean
        return self.mirror()

    def mirror(self):
        mirror = CatalogMirror(self.channel, with_text=True)
        mirror.refresh()
        return mirror


@pytest.fixture
def site(open_node, tmp_path):
    return Site(open_node(catalog=build).channel, tmp_path)
