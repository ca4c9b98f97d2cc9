import sqlite3
from contextlib import closing

from acp_server.sandbox.user_setup import npm_settings, pre_commit_store

KEPT = ["registry = https://a.test/", "@acme:registry=https://b.test/npm", "ignore-scripts=true"]
SECRET = [
    "//a.test/:_authToken=SECRET",
    "_auth=SECRET",
    "@c:registry=https://me:SECRET@c.test/",
    "@d:registry=https://d.test/${SECRET}/",
    "font_key=SECRET",
]


def test_npm_gets_the_users_registries_without_credentials(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".npmrc").write_text("\ufeff" + "\r\n".join(KEPT + SECRET))
    copy = tmp_path / "copy"

    assert npm_settings({}, copy, [tmp_path / ".npmrc"]) == {}
    assert npm_settings({}, copy, []) == {"npm_config_userconfig": str(copy)}
    assert copy.read_text().splitlines() == KEPT


def test_pre_commit_reads_the_users_store_only_if_that_has_every_hook(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db.db")) as index:
        index.executescript("CREATE TABLE repos (ref); INSERT INTO repos VALUES ('v1')")
    env, config = {"PRE_COMMIT_HOME": str(tmp_path)}, tmp_path / ".pre-commit-config.yaml"

    config.write_text("repos:\n  - repo: a\n    rev: 'v1'  # frozen\n")
    assert pre_commit_store(env, tmp_path) == env
    config.write_text(config.read_text() + "  - repo: b\n    rev: v2\n")
    assert pre_commit_store(env, tmp_path) == {}
