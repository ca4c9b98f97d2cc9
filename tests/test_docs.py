"""The manual holds together: its links lead somewhere, and it names what the code has."""

import re
import subprocess

import pytest

from acp_server.config.settings import Settings
from tests.rig import calls, says
from tests.rig.support import ROOT

PAGES = sorted((ROOT / "docs").glob("*.md"))
README = ROOT / "README.md"


def prose(page):
    return re.sub(r"(?ms)^(`{3,}).*?^\1$", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_every_link_within_the_project_leads_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))

    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in README.read_text()] == []


def test_the_page_on_settings_names_every_setting():
    text = (ROOT / "docs/settings.md").read_text()
    names = Settings.__struct_encode_fields__

    assert [name for name in names if not re.search(rf"[`\[]{name}\b", text)] == []


def test_the_page_on_troubleshooting_quotes_real_messages():
    quoted = re.findall(r"(?m)^\| `(.*?)` \|", (ROOT / "docs/troubleshooting.md").read_text())
    source = "".join(file.read_text() for file in (ROOT / "acp_server").rglob("*.py"))

    assert quoted
    assert [words for words in quoted if words not in source] == []


def test_the_tutorial_prints_what_it_says(project):
    blocks = re.findall(r"(?ms)^```(sh|text)\n(.*?)^```$", (ROOT / "docs/tutorial.md").read_text())
    fix = calls("edit_file", path="shop.py", old_text="prices[1:]", new_text="prices")
    project.prepare(model=[fix, says("Done.")])
    (project.user_home / ".gitconfig").write_text("[user]\nname = A\nemail = a@example.com\n")
    script = "".join(text for kind, text in blocks if kind == "sh")

    done = subprocess.run(
        ["sh", "-c", script],
        cwd=project.root,
        env=project.environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert [text for kind, text in blocks if kind == "text" and text not in done.stdout] == [], (
        done.stdout
    )
