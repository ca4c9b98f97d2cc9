"""The advice on installing an optional part of acp-agent, for every message that gives it.

The project is on no package registry, so the command names the checkout instead of the package.
"""

INSTALL_EXTRA = (
    "run `pipx install --force '.[{extra}]'` in your checkout of acp-agent "
    "(or `pip install '.[{extra}]'`, if you installed it with pip)"
)
INSTALL_ENGINE = INSTALL_EXTRA.format(extra="local")
