"""A transcript as a Word document: a paragraph for each turn, with its speaker and its time."""

import io
import re
import zipfile
from datetime import UTC, datetime

from speechmill.formats.paragraphs import paragraphs_of
from speechmill.transcript.document import Transcript

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff]")
_EPOCH = 1980, 1, 1, 0, 0, 0  # the earliest that a ZIP file can state


def as_docx(transcript: Transcript) -> bytes:
    """The same transcript gives the same bytes, by which an output is known to be unedited."""
    from docx import Document
    from docx.oxml import OxmlElement
    from docx.shared import RGBColor

    document = Document()
    title = _NOT_XML.sub(" ", transcript.provenance.source.removeprefix("upload:"))
    title, facts = title.rpartition("/")[2][:255], document.core_properties
    facts.title, facts.author, facts.comments = title, "", ""
    facts.created = facts.modified = datetime(*_EPOCH, tzinfo=UTC)
    document.add_heading(title or "Transcript", 1)
    end = document.add_paragraph()  # adding at the document's end would search it each time
    for each in paragraphs_of(transcript):
        paragraph = end.insert_paragraph_before()
        paragraph.add_run(f"[{each.clock}] ").font.color.rgb = RGBColor(0x66, 0x66, 0x66)
        if each.label:
            paragraph.add_run(f"{_NOT_XML.sub(' ', each.label)}: ").bold = True
        run = paragraph.add_run(_NOT_XML.sub(" ", each.text))
        if 2 * len(_RIGHT_TO_LEFT.findall(each.text)) > len(each.text):
            run.font.rtl = True
            paragraph._p.get_or_add_pPr().append(OxmlElement("w:bidi"))
    document.element.body.remove(end._p)
    document.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as dated, zipfile.ZipFile(out := io.BytesIO(), "w") as undated:
        for name in dated.namelist():
            undated.writestr(zipfile.ZipInfo(name, _EPOCH), dated.read(name), zipfile.ZIP_DEFLATED)
    return out.getvalue()
