"""Turns a downloaded page into readable text. It blocks, and its libraries load on first use."""

import re
import warnings
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from acp_server.core.errors import ToolError
from acp_server.features.web.download import Download
from acp_server.workspace.encoding import decode

if TYPE_CHECKING:
    from bs4 import BeautifulSoup

_CLUTTER = (
    "script, style, noscript, template, svg, iframe, nav, button, select, [hidden], "
    "[aria-hidden=true], [role=navigation], body > header, body > footer, a.headerlink"
)


def readable(page: Download, url: str) -> str:
    unlabelled_html = not page.media_type and b"<html" in page.body[:1000].lower()
    if page.media_type in ("text/html", "application/xhtml+xml") or unlabelled_html:
        return _markdown(parse_html(page.body, page.charset), url)
    if page.charset and b"\0" not in page.body:
        with suppress(LookupError, ValueError):
            return page.body.decode(page.charset, "replace")
    document = None if page.body.startswith(b"%PDF-") else decode(page.body)
    if document is None:
        kind = page.media_type or "binary data"
        raise ToolError("unsupported", f"{url} is {kind}, not text. Download it with a command.")
    return document.text


def parse_html(html: bytes, charset: str | None = None) -> "BeautifulSoup":
    from bs4 import BeautifulSoup, ParserRejectedMarkup, UnusualUsageWarning
    from bs4.dammit import EncodingDetector

    warnings.simplefilter("ignore", UnusualUsageWarning)
    charset = charset or EncodingDetector.find_declared_encoding(html, is_html=True) or "utf-8"
    try:
        return BeautifulSoup(html, "html.parser", from_encoding=charset)
    except ParserRejectedMarkup as error:
        raise ToolError("unsupported", "The page's HTML is too broken to read.") from error


def _markdown(soup: "BeautifulSoup", url: str) -> str:
    from markdownify import MarkdownConverter

    title = soup.title.extract().get_text(" ", strip=True) if soup.title else ""
    for element in soup.select(_CLUTTER):
        element.extract()
    mains = soup.select("main, [role=main]")
    content = mains[0] if len(mains) == 1 and mains[0].get_text(strip=True) else soup
    for link in content.select("a[href]"):
        with suppress(ValueError):
            link["href"] = urljoin(url, str(link["href"]))
    for image in content.select("img"):
        image.replace_with(str(image.get("alt", "")))
    converter = MarkdownConverter(
        heading_style="atx", bullets="-", escape_underscores=False, escape_asterisks=False
    )
    try:
        text: str = converter.convert_soup(content)
    except (RecursionError, ValueError):  # Tags left open nest without end.
        text = content.get_text("\n")
    text = re.sub(r"\n{3,}", "\n\n", text).strip()
    return f"# {title}\n\n{text}" if title and not text.startswith("# ") else text
