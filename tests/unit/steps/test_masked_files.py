import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from xml.etree import ElementTree

import pytest

from hfr_celery.steps.masked_files import FileMasker

SECRET = "s3<cr>&t"
TEXT = f"login {SECRET}\n".encode()


@pytest.fixture
def masked(tmp_path):
    def masked(name, content):
        (file := tmp_path / name).write_bytes(content)
        FileMasker([SECRET, "test"], tmp_path).copy(file, file)
        return file.read_bytes()

    return masked


def zipped(name, content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return packed.getvalue()


def test_text_is_masked_as_a_log_is(masked):
    assert masked("a.log", TEXT + b"\xff test db://ann:pw@db\r\n") == b"login ***\n\xff *** db://ann:***@db\r\n"


def test_xml_stays_well_formed(masked):
    root = ElementTree.Element("test", message=SECRET)
    root.text = f"{SECRET} token="
    assert masked("a.xml", ElementTree.tostring(root)) == b'<test message="***">*** token=</test>'


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_archives_within_archives_are_masked_and_still_open(masked, suffix, module):
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w") as archive:
        for name in ("first", "second"):
            entry = tarfile.TarInfo(name)
            entry.size = len(TEXT)
            archive.addfile(entry, io.BytesIO(TEXT))
    outer = masked("all.zip", zipped(f"logs.tar.{suffix}", module.compress(tar.getvalue())))
    with tarfile.open(fileobj=io.BytesIO(zipfile.ZipFile(io.BytesIO(outer)).read(f"logs.tar.{suffix}"))) as archive:
        assert archive.extractfile("second").read() == b"login ********\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.zip", zipped("a.gz", gzip.compress(b"nothing to hide", 1))),
        ("a.pcap", b"\0test token=1"),
        ("cut.gz", gzip.compress(b"nothing to hide")[:-9]),
        ("cut.zip", zipped("a", b"nothing to hide")[:-9]),
        *((f"plain.{suffix}", b"not packed at all") for suffix in ("gz", "bz2", "xz")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_without_secrets_stays_as_it_is_even_if_it_is_damaged(masked, name, content):
    assert masked(name, content) == content
