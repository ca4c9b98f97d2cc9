import subprocess

import pytest

from acp_server.core.effects import Change
from acp_server.workspace.line_ends import with_projects_line_ends

CRLF = "\ufeffroot = true\r\n[*.bat]\r\nend_of_line = CRLF\r\n"


@pytest.mark.parametrize("repository", [True, False])
@pytest.mark.parametrize(
    ("files", "given", "written"),
    [
        ({}, "a\r\nb\n", "a\r\nb\n"),
        ({".editorconfig": CRLF}, "a\n", "a\r\n"),
        ({".editorconfig": "[*.py]\nend_of_line = crlf"}, "a\n", "a\n"),
        ({".editorconfig": "broken"}, "a\n", "a\n"),
        ({".gitattributes": "\ufeff*.bat text eol=crlf\r\n"}, "a\nb\r\n", "a\r\nb\r\n"),
        ({".gitattributes": "* text=auto", ".editorconfig": CRLF}, "a\n", "a\r\n"),
        ({".gitattributes": "* eol=lf", ".editorconfig": CRLF}, "a\r\n", "a\n"),
        ({".gitattributes": "* eol=crlf\nnew/* binary", ".editorconfig": CRLF}, "a\n", "a\n"),
    ],
)
async def test_a_new_file_gets_the_projects_line_ends(tmp_path, repository, files, given, written):
    if repository:
        subprocess.run(["git", "init", "-q", tmp_path], check=True)
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode())
    path = str(tmp_path / "new" / "a.bat")

    assert (await with_projects_line_ends(Change(path, None, given))).after == written
    assert (await with_projects_line_ends(Change(path, "", given))).after == given
