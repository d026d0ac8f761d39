"""XML and HTML from an export, and the text in them."""

from collections.abc import Container
from typing import NamedTuple

from lxml import etree

from waypost_catalog.importing.packages import FileError, Package

Element = etree._Element

MAX_TAGS = 5_000_000

_XML = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
_HTML = etree.HTMLParser(encoding="utf-8", no_network=True, remove_comments=True, remove_pis=True)
_UNSEEN = frozenset(("script", "style", "head", "template", "video", "audio", "iframe", "object", "svg", "annotation"))
_BLOCKS = frozenset(
    {"p", "div", "br", "li", "ul", "ol", "dt", "dd", "tr", "pre", "blockquote", "section", "figcaption", "summary"}
    | {"h1", "h2", "h3", "h4", "h5", "h6", "hr", "label", "description"}
)
_SEPARATORS = {"td": " ", "th": " ", "sup": "^"}  # So that x<sup>2</sup> is not x2.


class Line(NamedTuple):
    text: str
    listed: bool  # In a list's item.


def read_xml(package: Package, name: str) -> Element:
    """The root, with namespaces taken off the tags."""
    try:
        root = etree.fromstring(_bounded(package.read(name), name).lstrip(), _XML)
    except etree.XMLSyntaxError as error:
        raise FileError(f"{name} is not well-formed XML: {error.msg}") from error
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise FileError(f"{name} declares XML entities, which could pull in other files")
    if root.nsmap:
        for element in root.iter(etree.Element):
            element.tag = etree.QName(element).localname
    return root


def parse_html(html: str | bytes) -> Element:
    data = _bounded(html.encode() if isinstance(html, str) else html, "a page")
    root = etree.fromstring(data, _HTML) if data.strip() else None
    return etree.Element("html") if root is None else root


def _bounded(data: bytes, name: str) -> bytes:
    if data.count(b"<") > MAX_TAGS:
        raise FileError(f"{name} has over {MAX_TAGS:,} tags")
    return data


def lines_of(root: Element, skip: Container[str] = ()) -> list[Line]:
    """What a reader sees, a block on each line, without the elements in `skip`."""
    lines: list[Line] = []
    pieces: list[str] = []
    depth = 0
    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        tag = element.tag
        if tag in _BLOCKS or element is root:
            if text := " ".join("".join(pieces).split()):
                lines.append(Line(text, depth > 0))
            pieces.clear()
            depth += (tag == "li") * (1 if event == "start" else -1)
        if event == "end":
            pieces.append(element.tail or "")
        elif not isinstance(tag, str) or tag in _UNSEEN or tag in skip:
            pieces.append(" ")
            walk.skip_subtree()
        else:
            pieces += _SEPARATORS.get(tag, ""), element.text or ""
    return lines


def text_of(root: Element, skip: Container[str] = ()) -> str:
    return "\n".join(line.text for line in lines_of(root, skip))


def html_text(html: str) -> str:
    return text_of(parse_html(html)) if "<" in html or "&" in html else " ".join(html.split())


def embedded(page: Element) -> list[str]:
    """The addresses of the players in a page."""
    return [source for player in page.iter("iframe", "video", "source", "embed") if (source := player.get("src"))]
