import io
import random
import re
import tarfile
import zipfile
from contextlib import suppress

import pytest

from waypost.catalog_mirror import CatalogMirror
from waypost_catalog.importing.files import ContentImport
from waypost_catalog.service import build
from waypost_tables.options import TableError

VALUES = re.compile(r'(?<==")[^"]*|(?<=>)[^<]+|<\w+[^<>]*/>|"\w+"|-?\d+|true|false|\[[^\]]*\]')
ODD_VALUES = ["", "0", "-1", "1e999", "NaN", "9" * 30, "9" * 5000, "null", "true", "[]", "[1]", "[[]]", "{}", "²", "树"]
ODD_VALUES += ["../x", "/", ":", "%00", "$@NULL@$", "0001-01-01T00:00+23:00", "9999-12-31T23:59-23:00", "&lt;?xml"]
ODD_VALUES += [
    '"\\ud800"',
    "&quot;\\ud800&quot;",
    "[&quot;\\ud800&quot;]",
    "{&quot;\\ud800&quot;:[&quot;\\udc00&quot;]}",
]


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

    def load_damaged(self, files, rounds=40):
        """Imports copies with a value changed or a file missing. Each must be stored or refused, and never crash."""
        dice = random.Random(0)
        for _ in range(rounds):
            damaged, name = dict(files), dice.choices(list(files), [len(text) + 1 for text in files.values()])[0]
            text = damaged.pop(name)
            if (values := list(VALUES.finditer(text))) and dice.random() < 0.95:
                start, end = dice.choice(values).span()
                damaged[name] = text[:start] + dice.choice(ODD_VALUES) + text[end:]
            with suppress(TableError):
                self.importer().export(self.write(damaged, "damaged.zip"))

    def mirror(self):
        mirror = CatalogMirror(self.channel, with_text=True)
        mirror.refresh()
        return mirror


@pytest.fixture
def site(open_node, tmp_path):
    return Site(open_node(catalog=build).channel, tmp_path)
