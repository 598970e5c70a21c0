"""Word documents: the body, headers, footers, notes and comments. Every other part is copied."""

import io
import re
import shutil
import zlib
from dataclasses import replace
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from polygon_hf.documents import xml_tree
from polygon_hf.documents.docx_paragraphs import rewrite_element
from polygon_hf.documents.job import Job, decode
from polygon_hf.documents.prose import Translate
from polygon_hf.errors import PolygonError

MAX_UNPACKED = 200_000_000  # bytes of all parts
MAX_XML = 50_000_000  # bytes of the parts that are read
MAX_PARTS = 10_000
TYPES = "[Content_Types].xml"
_WITH_TEXT = re.compile(r"wordprocessingml\.(document\.main|header|footer|footnotes|endnotes|comments|styles)\+xml$")
_LANGUAGE = re.compile(r'(<w:lang [^<>]*?\bw:val=")([\w-]+)')


def rewrite(data: bytes, job: Job, translate: Translate) -> bytes:
    written = io.BytesIO()
    try:
        with ZipFile(io.BytesIO(data)) as package, ZipFile(written, "w") as copy:
            with_text = _parts_with_text(package, job)
            for part in package.infolist():
                entry = ZipInfo(part.filename, part.date_time)
                entry.compress_type = part.compress_type
                if part.filename in with_text:
                    copy.writestr(entry, _rewrite_part(package, part.filename, job, translate))
                else:
                    with package.open(part) as source, copy.open(entry, "w") as target:
                        shutil.copyfileobj(source, target)
    except PolygonError:
        raise
    except (BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
        raise PolygonError(f"{job.name} is damaged, has a password, or is not a DOCX file: {error}.") from None
    return written.getvalue()


def _parts_with_text(package: ZipFile, job: Job) -> set[str]:
    """Sizes are checked before anything is unpacked. No part is read past the size that it declares."""
    parts = package.infolist()
    sizes = {part.filename: part.file_size for part in parts}
    if len(parts) > MAX_PARTS or sum(sizes.values()) > MAX_UNPACKED:
        raise PolygonError(
            f"{job.name} unpacks to more than the limit of {MAX_UNPACKED:,} bytes or {MAX_PARTS:,} parts."
        )
    if sum(size for name, size in sizes.items() if name.endswith(".xml")) > MAX_XML:
        raise PolygonError(f"{job.name} unpacks to more than the limit of {MAX_XML:,} bytes of XML.")
    is_usual = all(part.compress_type in (ZIP_STORED, ZIP_DEFLATED) and not part.flag_bits & 1 for part in parts)
    if TYPES not in sizes or len(sizes) < len(parts) or not is_usual:
        raise BadZipFile("it is a ZIP file of another kind")
    types = xml_tree.parse(_read(package, TYPES, job), replace(job, name=f"{job.name}, {TYPES}"))
    listed = [entry.attributes for root in types.elements() for entry in root.elements("Override")]
    names = {entry.get("PartName", "")[1:] for entry in listed if _WITH_TEXT.search(entry.get("ContentType", ""))}
    if not names & set(sizes):
        raise BadZipFile("it holds no Word document")
    return {name for name in names if name.endswith(".xml")}


def _read(package: ZipFile, name: str, job: Job) -> str:
    with package.open(name) as part:
        return decode(part.read(package.getinfo(name).file_size + 1), f"{job.name}, {name}")


def _rewrite_part(package: ZipFile, name: str, job: Job, translate: Translate) -> str:
    tree = xml_tree.parse(_read(package, name, job), replace(job, name=f"{job.name}, {name}"))
    # Word checks spelling by these tags.
    return _LANGUAGE.sub(
        lambda tag: tag[1] + job.target if job.is_source(tag[2]) else tag[0], rewrite_element(tree, translate)
    )
