import os
import shutil
import subprocess

import anyio
import pytest

from acp_server.workspace.listing import find_files, matching
from acp_server.workspace.search import BadPattern, Query, search
from tests.rig import needs


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.fixture(params=["repository", "plain folder"])
def root(request, tmp_path):
    if request.param == "repository":
        subprocess.run(["git", "init", "-q", tmp_path], check=True)
    return tmp_path.resolve()


@pytest.fixture(params=[pytest.param("ripgrep", marks=needs("rg")), "fallback"])
def grep(request, tmp_path, monkeypatch):
    if request.param == "fallback":
        monkeypatch.setattr(shutil, "which", lambda _: None)

    async def grep(pattern, files, most=10_000, **how):
        write(tmp_path, files)
        hits = []

        def take(hit):
            hits.append((str(hit.path.relative_to(tmp_path)), hit.line, hit.text))
            return len(hits) < most

        await search(Query(pattern, **how), tmp_path, await find_files(tmp_path), take)
        return hits

    return grep


async def test_ignored_files_are_left_out(root):
    names = "a.py a.log build/x src/b.log src/keep.log src/build .env node_modules/m/i.js"
    write(root, dict.fromkeys(names.split(), ""))
    write(root, {".gitignore": "\ufeff*.log\r\n!\r\nbuild/\r\n", "src/.gitignore": "!keep.log\n"})

    kept = ".env .gitignore a.py src/.gitignore src/build src/keep.log"
    assert await find_files(root) == kept.split()
    assert await find_files(root / "build") == ["x"]
    assert await find_files(root / "node_modules") == ["m/i.js"]


async def test_links_are_listed_but_not_followed(root):
    (root / "up").symlink_to(root.parent)

    assert await find_files(root) == ["up"]


async def test_an_inner_repository_is_listed_and_a_deleted_file_is_not(tmp_path):
    write(tmp_path, {"gone": "", "inner/a": ""})
    subprocess.run("git init -q && git add gone && git init -q inner", shell=True, cwd=tmp_path)
    (tmp_path / "gone").unlink()

    assert await find_files(tmp_path.resolve()) == ["inner/a"]


async def test_listing_runs_no_program_that_the_repository_names(tmp_path):
    write(tmp_path, {"a": ""})
    setup = "git init -q && git add a && git config core.fsmonitor 'touch ran; false'"
    subprocess.run(setup, shell=True, cwd=tmp_path)

    assert await find_files(tmp_path.resolve()) == ["a"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("glob", "found"),
    [
        ("*.py", "a.py src/b.py src/x/c.py"),
        ("**/*.py", "a.py src/b.py src/x/c.py"),
        ("./src/*.py", "src/b.py"),
        ("{a,d}.{py,ts}", "a.py src/d.ts"),
        ("!*.py", "src/d.ts"),
    ],
)
def test_globs(glob, found):
    assert matching(["a.py", "src/b.py", "src/x/c.py", "src/d.ts"], glob) == found.split()


async def test_both_engines_find_the_same(grep):
    files = {
        "-v": "hit\n",
        "a b:1:é.txt": "no\nhit é hit",
        "binary": b"hit\n\0",
        "bom": "\ufeffhit\n",
        "crlf": "no\r\nhit\r\n",
        "latin": b"\xe9 hit\n",
        "two\nlines": "hit",
        "wide": "hit\n".encode("utf-16"),
    }

    assert await grep("hit$", files) == [
        ("-v", 1, "hit"),
        ("a b:1:é.txt", 2, "hit é hit"),
        ("bom", 1, "hit"),
        ("crlf", 2, "hit"),
        ("latin", 1, "é hit"),
        ("two\nlines", 1, "hit"),
        ("wide", 1, "hit"),
    ]


@pytest.mark.parametrize("pattern", ["--files", "(?<=-)files", "(?i)FILES"])
async def test_patterns_that_look_like_options_or_need_another_engine(grep, pattern):
    assert await grep(pattern, {"a": "--files\n"}) == [("a", 1, "--files")]


async def test_text_is_found_in_every_encoding_that_can_be_read(grep):
    text = "# coding: {}\nno\nun café noir\n"
    codecs = ("cp1252", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "utf-8")
    files = {codec: text.format(codec).encode(codec) for codec in codecs}
    files["with-cr"] = text.replace("\n", "\r")

    assert await grep("CAFÉ", files, ignore_case=True) == [(n, 3, "un café noir") for n in files]
    assert await grep("CAFÉ", files) == []
    assert ("utf-8", 1, "café") in await grep("café", {"utf-8": "café".encode("utf-16")})


async def test_context_and_first_matches(grep):
    files = {"a": "1\n2\nx\n4\nx\n6\n7\n8\nx\n", "b": "x"}

    assert [hit[1] for hit in await grep("x", files, context=1)] == [2, 3, 4, 5, 6, 8, 9, 1]
    assert await grep("x", files, first_only=True) == [("a", 3, "x"), ("b", 1, "x")]


async def test_the_match_in_a_very_long_line_is_shown(grep):
    ((_, _, text),) = await grep("needle", {"a": "é" * 200_000 + "needle" + "b" * 200_000})

    assert "éneedleb" in text and len(text) < 400


async def test_a_pattern_that_no_engine_reads(grep):
    with pytest.raises(BadPattern):
        await grep("total(", {"a": ""})


async def test_links_and_pipes_are_not_searched(grep, tmp_path):
    (tmp_path / "link").symlink_to("a")
    os.mkfifo(tmp_path / "pipe")

    assert await grep("x", {"a": "x"}) == [("a", 1, "x")]


async def test_a_search_stops_when_it_has_enough_and_cuts_long_lines(grep):
    hits = await grep("x", {"a": ("x" * 1000 + "\n") * 5000}, most=3)

    assert [line for _, line, _ in hits] == [1, 2, 3]
    assert 300 < len(hits[0][2]) < 400


async def test_more_files_than_fit_a_command_line(grep):
    files = {f"{n:0200}": "x" for n in range(1200)}

    assert [name for name, _, _ in await grep("x", files)] == list(files)


async def test_a_pattern_that_runs_for_ever_can_be_cancelled(grep):
    with anyio.move_on_after(0.3) as waiting:
        await grep("(?=a)(a+)+$", {"a": "a" * 99 + "!"})

    assert waiting.cancelled_caught
