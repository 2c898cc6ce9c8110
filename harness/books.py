"""Small books, as publishers' tools and Word write them."""

import io
import zipfile
from fractions import Fraction

import av
import numpy as np

_CONTAINER = """<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>
<rootfile full-path="OPS/book.opf"/></rootfiles></container>"""
_PAGE = """<?xml version="1.0" encoding="UTF-8"?><!DOCTYPE html>
<html xmlns="http://www.w3.org/1999/xhtml" xmlns:epub="http://www.idpf.org/2007/ops">
<head><title/><style>p {{}}</style></head><body>{}</body></html>"""
_PACKAGE = """<package xmlns="http://www.idpf.org/2007/opf" version="{version}.0">
<metadata xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>The Ferry &amp; Café</dc:title>
<dc:creator>A. Writer</dc:creator><dc:creator id="t">A. Translator</dc:creator>
<meta refines="#t" property="role">trl</meta><dc:language>{language}</dc:language>{meta}</metadata>
<manifest>{items}</manifest><spine>{spine}</spine></package>"""


def picture(codec="png", side=48):
    encoder = av.CodecContext.create(codec, "w")
    encoder.width = encoder.height = side
    encoder.pix_fmt = {"mjpeg": "yuvj420p", "gif": "rgb8"}.get(codec, "rgb24")
    encoder.time_base = Fraction(1)
    pixels = np.random.default_rng(0).integers(0, 255, (side, side, 3), np.uint8)
    frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format=encoder.pix_fmt)
    return b"".join(map(bytes, [*encoder.encode(frame), *encoder.encode(None)]))


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            if content is not None:
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def epub(pages, contents=(), *, version=3, cover=None, aside=(), language="en", more=()):
    """`pages` has each body by its file's name, in the book's order, and `contents` each title by
    its link. In `more`, None takes a file out."""
    files = {f"OPS/text/{name}": _PAGE.format(body) for name, body in sorted(pages.items())}
    item = '<item id="{}" href="{}" media-type="{}" properties="{}"/>'.format
    ids = {name: f"p{number}" for number, name in enumerate(pages)}
    items = [item(ids[n], f"text/{n.replace(' ', '%20')}", "text/html", "") for n in sorted(pages)]
    spine = [f'<itemref idref="{ids[n]}" linear="{"no" if n in aside else "yes"}"/>' for n in pages]
    if version == 3:
        links = "".join(f'<li><a href="text/{to}">{t}</a></li>' for to, t in dict(contents).items())
        files["OPS/nav.xhtml"] = _PAGE.format(f'<h1>Inhalt</h1><nav epub:type="toc">{links}</nav>')
        items.append(item("nav", "nav.xhtml", "application/xhtml+xml", "nav"))
        spine.insert(0, '<itemref idref="nav"/>')
    else:
        points = "".join(
            f'<navPoint><navLabel><text>{title}</text></navLabel><content src="text/{to}"/>'
            "</navPoint>"
            for to, title in dict(contents).items()
        )
        space = "http://www.daisy.org/z3986/2005/ncx/"
        files["OPS/toc.ncx"] = f'<ncx xmlns="{space}"><navMap>{points}</navMap></ncx>'
        items.append(item("ncx", "toc.ncx", "application/x-dtbncx+xml", ""))
    if cover:
        files["OPS/cover"] = cover
        items.append(item("art", "cover", "image/png", "cover-image" * (version == 3)))
    package = _PACKAGE.format(
        version=version,
        language=language,
        meta='<meta name="cover" content="art"/>' * (version == 2),
        items="".join(items),
        spine="".join(spine),
    )
    own = {"mimetype": "application/epub+zip", "META-INF/container.xml": _CONTAINER}
    return zipped(own | {"OPS/book.opf": package} | files | dict(more))
