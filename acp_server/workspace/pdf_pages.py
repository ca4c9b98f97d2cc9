"""A script: `pdf_pages.py FILE LINES` prints a PDF's pages until it has printed that many lines."""

import logging
import sys

MORE = 3  # The exit code if pages were left out. With LINES as 0, none is.


def _print_pages(name: str, lines: int) -> int:
    from pypdf import PdfReader

    reader, printed = PdfReader(name), 0
    if reader.is_encrypted and not reader.decrypt(""):
        sys.exit("it needs a password. Ask the user for a copy without one.")
    for number, page in enumerate(reader.pages, 1):
        if 0 < lines <= printed:
            return MORE
        text = page.extract_text().replace("\0", "").strip() or "[No text. It may be a picture.]"
        shown = f"[Page {number} of {len(reader.pages)}]\n{text}\n"
        sys.stdout.buffer.write(shown.encode(errors="replace"))
        sys.stdout.buffer.flush()
        printed += shown.count("\n")
    return 0


if __name__ == "__main__":
    logging.disable()
    sys.exit(_print_pages(sys.argv[1], int(sys.argv[2])))
