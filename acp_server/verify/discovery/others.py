"""Finds the test command of a project in a language other than Python and JavaScript."""

import os
import re
import shlex
from pathlib import Path

from acp_server.verify.discovery.files import has, listed, table_at, text_at, upwards
from acp_server.verify.discovery.hints import agreed_flags, ci_lines
from acp_server.verify.reports import Suite
from acp_server.verify.roles import MAKEFILES

_GRADLE_SETTINGS = ("settings.gradle", "settings.gradle.kts")
_PHPUNIT_SETTINGS = ("phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml")
_DOTNET_PROJECT = re.compile(r'\.(cs|fs|vb)proj("|$)')  # A solution may hold only C++.
_BUILD_FOLDERS = ("build*", "_build", "cmake-build-*", "build/*", "out/build/*")
_TEST_SCRIPT = r"^((ba)?sh )?(\./)?([\w./-]*(test|check)[\w./-]*)$"


def cargo(root: Path, folder: Path) -> Suite | None:
    if not (manifest := table_at(folder / "Cargo.toml")):
        return None
    flags = agreed_flags(ci_lines(root, folder, r"\bcargo test\b"), "--all-features")
    return Suite("cargo", f"cargo test{' --workspace' * ('workspace' in manifest)}{flags}")


def go(root: Path, folder: Path) -> Suite | None:
    if not has(folder, "go.mod"):
        return None
    flags = agreed_flags(ci_lines(root, folder, r"\bgo test\b"), r"-tags[= ][\w,]+")
    return Suite("go", f"go test{flags} ./...")


def cmake(root: Path, folder: Path) -> Suite | None:
    """CMake's suite, in the build folder that the owner has configured, if there is one."""
    project = text_at(folder / "CMakeLists.txt")
    if not re.search(r"(?i)enable_testing|include *\( *CTest|add_subdirectory *\( *test", project):
        return None
    if any(has(up, "CMakeLists.txt") for up in upwards(root, folder)[1:]):
        return None
    found = (f for name in _BUILD_FOLDERS for f in folder.glob(f"{name}/CTestTestfile.cmake"))
    builds = [file.parent for file in found if has(file.parent, "CMakeCache.txt")]
    if builds:
        build = shlex.quote(os.path.relpath(min(builds), folder))
        return Suite("ctest", f"cmake --build {build} && ctest --test-dir {build}")
    switches = re.findall(r"(?i)\boption *\( *(\w*(?:BUILD|ENABLE)\w*_TEST(?:S|ING)?)\s", project)
    options = "".join(f" -D{name}=ON" for name in switches)
    command = f"cmake -B build{options} && cmake --build build && ctest --test-dir build"
    return Suite("ctest", command)


def maven(root: Path, folder: Path) -> Suite | None:
    """The outermost Maven project, which builds and tests a module's dependents too."""
    if not has(folder, "pom.xml"):
        return None
    if any("<modules>" in text_at(up / "pom.xml") for up in upwards(root, folder)[1:]):
        return None
    return Suite("maven", f"{'./mvnw' if has(folder, 'mvnw') else 'mvn'} test")


def gradle(root: Path, folder: Path) -> Suite | None:
    is_part = any(has(up, *_GRADLE_SETTINGS) for up in upwards(root, folder)[1:])
    builds = has(folder, "build.gradle", "build.gradle.kts") and not is_part
    if not (builds or has(folder, *_GRADLE_SETTINGS)):
        return None
    return Suite("gradle", f"{'./gradlew' if has(folder, 'gradlew') else 'gradle'} test")


def ruby(root: Path, folder: Path) -> Suite | None:
    bundled = "bundle exec " if has(folder, "Gemfile") else ""
    if has(folder, ".rspec", "spec/spec_helper.rb") or any(folder.glob("spec/*_spec.rb")):
        return Suite("ruby", f"{bundled}rspec")
    if has(folder, "bin/rails") and has(folder, "test"):
        return Suite("ruby", "bin/rails test")
    if re.search(r"TestTask|task\W+test\b", text_at(folder / "Rakefile")):
        return Suite("ruby", f"{bundled}rake test")
    return None


def php(root: Path, folder: Path) -> Suite | None:
    if not has(folder, *_PHPUNIT_SETTINGS):
        return None
    own = (name for name in ("vendor/bin/pest", "vendor/bin/phpunit") if has(folder, name))
    return Suite("phpunit", next(own, "phpunit"))


def dotnet(root: Path, folder: Path) -> Suite | None:
    names = listed(folder)
    solutions = [name for name in names if name.endswith((".sln", ".slnx"))]
    solutions = [name for name in solutions if _DOTNET_PROJECT.search(text_at(folder / name))]
    projects = [name for name in names if _DOTNET_PROJECT.search(name)]
    tested = solutions or [n for n in projects if "Test.Sdk" in text_at(folder / n)]
    return Suite("dotnet", f"dotnet test {shlex.quote(tested[0])}") if tested else None


def make(root: Path, folder: Path) -> Suite | None:
    text = "\n".join(text_at(folder / name) for name in MAKEFILES)
    for target in ("test", "check"):
        if re.search(rf"^([\w-]+ +)*{target}( +[\w-]+)* *:(?!:?=)", text, re.MULTILINE):
            return Suite("plain", f"make {target}")
    return None


def ci_script(root: Path, folder: Path) -> Suite | None:
    """A script of the project's own that CI runs, such as `./run_tests.sh`."""
    lines = ci_lines(root, folder, _TEST_SCRIPT) if folder == root else ()
    found = (line for line in lines if "/" in line or " " in line)
    command = next((line for line in found if os.path.isfile(folder / line.split()[-1])), "")
    return Suite("plain", command) if command else None
