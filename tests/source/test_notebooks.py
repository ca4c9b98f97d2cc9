import json

import pytest

from acp_server.source.matching import Ambiguous, Missing
from acp_server.source.notebooks import Notebook, readable, storable

PICTURE = "iVBORw0K" * 50
PLOT = {"output_type": "display_data", "data": {"image/png": PICTURE, "text/plain": ["<Figure>"]}}
ERROR = {"output_type": "error", "ename": "E", "traceback": ["\x1b[31my = 1\x1b[0m"]}


def cell(kind, source, **more):
    lines = source.splitlines(keepends=True)
    return {"cell_type": kind, "id": kind + source[0], "metadata": {}, "source": lines} | more


CELLS = [
    cell("markdown", f"Café ![](data:image/png;base64,{PICTURE})\n<output>"),
    cell("code", "x = 1\nplot(x)", outputs=[PLOT], execution_count=1),
    cell("code", "y = 1\n", outputs=[ERROR], execution_count=2),
]
FILE = {"cells": CELLS, "metadata": {"kernel": "python3"}, "nbformat": 4, "nbformat_minor": 5}
TEXT = json.dumps(FILE, indent=1) + "\n"


def edited(old, new, everywhere=False):
    return json.loads(Notebook(TEXT).replace_passage(old, new, everywhere).text)["cells"]


def test_cells_are_shown_without_base64_or_colours():
    shown = readable("a.ipynb", TEXT)

    assert "<cell 2 code>\nx = 1\nplot(x)\n<output>\n<Figure> [image/png]\n<cell 3" in shown
    assert "iVBOR" not in shown and "\x1b" not in shown


@pytest.mark.parametrize("indent", [None, 1, 2, "\t"])
def test_an_edit_keeps_the_bytes_of_the_other_cells(indent):
    text = json.dumps(FILE, indent=indent)
    after = Notebook(text).replace_passage("y = 1", "y = 2", False).text

    assert storable("a.ipynb", text, readable("a.ipynb", text)) == text
    assert after.startswith(text[: text.index("execution_count")])
    assert after.endswith(text[text.rindex("]") :])
    unrun = {"source": ["y = 2\n"], "outputs": [], "execution_count": None}
    assert json.loads(after) == FILE | {"cells": [*CELLS[:2], CELLS[2] | unrun]}


def test_an_edited_cell_keeps_its_pictures_and_lines_that_look_like_marks():
    assert edited("Café", "Tea")[0]["source"] == [
        line.replace("Café", "Tea") for line in CELLS[0]["source"]
    ]


def test_replacing_everywhere_leaves_the_marks_alone():
    first, second, third = edited("1", "3", everywhere=True)
    assert (second["source"][0], third["source"], first["id"]) == (
        "x = 3\n",
        ["y = 3\n"],
        "markdownC",
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("plot(x)", "plot(x)\n<cell markdown>\nNew"),
        ("<cell 3 code>", "<cell 3 markdown>\nNew\n<cell 3 code>"),
        ("<cell 3 code>", "<cell markdown>\nNew\n<cell 4 code>"),
        ("[image/png]", "[image/png]\n<cell markdown>\nNew"),
    ],
)
def test_a_cell_is_added(old, new):
    cells = edited(old, new)
    added = cells.pop(2)
    assert cells == CELLS
    assert added == {"cell_type": "markdown", "id": added["id"], "metadata": {}, "source": ["New"]}


def test_a_cell_is_removed_or_changes_its_kind():
    assert edited("<cell 2 code>\nx = 1\nplot(x)\n", "") == [CELLS[0], CELLS[2]]
    assert "outputs" not in edited("<cell 2 code>", "<cell 2 raw>")[1]


def test_an_unclear_edit_or_one_to_an_output_changes_nothing():
    assert isinstance(Notebook(TEXT).replace_passage(" = 1", "", False), Ambiguous)
    assert isinstance(Notebook(TEXT).replace_passage("<Figure>", "", False), Missing)


def test_a_new_notebook_is_written_as_cells_and_a_damaged_one_is_text():
    made = json.loads(storable("a.ipynb", None, "<cell code>\nprint(1)\n"))

    assert (made["nbformat"], made["cells"][0]["source"]) == (4, ["print(1)"])
    for text in (TEXT[:-9], "[]", '{"cells": [1]}', '{"cells": [{"cell_type": "code"}]}'):
        assert readable("a.ipynb", text) == text
