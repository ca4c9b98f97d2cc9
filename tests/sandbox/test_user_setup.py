import pytest

from acp_server.sandbox.user_setup import npm_settings, share_pre_commit_hooks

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


@pytest.mark.parametrize("link", [None, "pre-commit", "pre-commit/db.db"])
def test_pre_commit_gets_the_users_index_once_and_through_no_link(tmp_path, link):
    cache, outside = tmp_path / "cache", tmp_path / "outside"
    (tmp_path / "db.db").write_text("index")
    outside.mkdir()
    (cache / (link or "x")).parent.mkdir(parents=True)
    if link:
        (cache / link).symlink_to(outside / "db.db" if "/" in link else outside)

    share_pre_commit_hooks({"PRE_COMMIT_HOME": str(tmp_path)}, cache)

    assert not list(outside.iterdir())
    if link != "pre-commit":
        copy = cache / "pre-commit/db.db"
        assert copy.read_text() == "index"
        copy.write_text("grown")
        share_pre_commit_hooks({"PRE_COMMIT_HOME": str(tmp_path)}, cache)
        assert copy.read_text() == "grown"
