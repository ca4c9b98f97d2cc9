"""Notebooks, PDFs, unknown arguments and refused batches, through the real process."""

import io
import json

from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from tests.rig import calls, says
from tests.source.test_notebooks import TEXT


def pdf(*pages, password=None):
    def table(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer = PdfWriter()
    for text in pages:
        page, content = writer.add_blank_page(200, 200), StreamObject()
        content.set_data(f"BT /F 12 Tf 9 99 Td ({text}) Tj ET".encode())
        font = table(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
        page.update(table(Resources=table(Font=table(F=font))))
        page.replace_contents(content)
    if password:
        writer.encrypt(password)
    writer.write(file := io.BytesIO())
    return file.getvalue()


async def test_notebooks_and_pdfs_are_text_to_the_model(scenario):
    files = {"a.ipynb": TEXT, "a.pdf": pdf("One", ""), "b.pdf": pdf("x", password="p")}
    files |= {"c.pdf": b"%PDF-1.4\n\0", ".editorconfig": "[*]\nend_of_line = crlf"}
    reads = [calls("read_file", path=name) for name in list(files)[:4]]
    run = await scenario(
        files=files,
        mode="full",
        prompt="Go",
        model=[
            reads[0] + reads[1] + reads[2] + reads[3],
            calls("grep", pattern="PLOT|iVBOR", glob="*.ipynb", ignore_case=True, context=1),
            calls("edit_file", path="a.ipynb", old_text="x = 1\nplot(x)", new_text="show()"),
            calls("edit_file", path="a.ipynb", old_text="python3", new_text="julia"),
            calls("write_file", path="new.txt", content="a\n"),
            says("Ok"),
        ],
    )

    cells, text, locked, damaged, found, *_, created = run.model.tool_results
    assert "4|<cell 2 code>\n5|x = 1" in cells and "iVBOR" not in cells
    assert text.startswith("1|[Page 1 of 2]\n2|One\n3|[Page 2 of 2]\n4|[No text.")
    assert "needs a password" in locked and "cannot be read as a PDF" in damaged
    assert found == "a.ipynb-5-x = 1\na.ipynb:6:plot(x)\na.ipynb-7-<output>"
    notebook = json.loads(run.files["a.ipynb"])
    assert notebook["cells"][1]["source"] == ["show()"]
    assert notebook["metadata"] == {"kernel": "julia"}
    assert (created, run.files["new.txt"]) == ("Created new.txt.", "a\r\n")


async def test_an_unknown_argument_is_refused_by_name(scenario):
    run = await scenario(
        files={"a": "X\nx\n"},
        prompt="Go",
        model=[
            calls("grep", pattern="x", case_sensitive=False),
            calls("grep", pattern="x", files_only=True, description="Look", type=None),
            calls("read_file", path="a", start_line=1, end_line=1),
            says("Ok"),
        ],
    )

    refused, listed, read = run.model.tool_results
    assert "no argument 'case_sensitive'" in refused and "ignore_case" in refused
    assert listed == "a"
    assert read.startswith("1|X\n[Lines 1-1 of 2.")


async def test_a_refusal_stops_what_may_rely_on_it(scenario):
    remove, read = calls("shell", command="rm a"), calls("read_file", path="a")
    run = await scenario(
        files={"a": "work"},
        settings='permissions.deny = ["Bash(tar *)"]\npermissions.allow = ["Bash(rm *)"]',
        prompt="Go",
        model=[
            calls("shell", command="cp a b") + remove,
            calls("shell", command="tar cf b a") + remove + read,
            says("Ok"),
        ],
        permissions=["reject_once"],
    )

    _, after_rejection, _, after_denial, still_read = run.model.tool_results
    assert after_rejection.startswith("Not run, because the user rejected the shell call")
    assert after_denial.startswith("Not run, because the shell call before it was denied")
    assert run.calls[1].title == "rm a"
    assert (still_read, run.files) == ("1|work", {"a": "work"})
