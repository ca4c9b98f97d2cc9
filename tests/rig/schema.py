"""Gets ACP's JSON Schema into the ignored `.cache` folder, once.

The official one is in an npm package. Without npm, a schema is generated from the models of the
official Python SDK, which its makers generate from the same source. pytest's header says which.
"""

import json
import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from tests.rig.support import ROOT

PACKAGE, VERSION = "@agentclientprotocol/sdk", "2.14.0"
CACHE = ROOT / ".cache"
OFFICIAL = CACHE / f"acp-schema-{VERSION}.json"
GENERATED = CACHE / "acp-schema-from-python-sdk.json"

# The Python SDK's name for each message that an agent sends.
SDK_MODELS = {
    "InitializeResponse": "initialize",
    "AuthenticateResponse": "authenticate",
    "LogoutResponse": "logout",
    "NewSessionResponse": "session/new",
    "LoadSessionResponse": "session/load",
    "ResumeSessionResponse": "session/resume",
    "ListSessionsResponse": "session/list",
    "CloseSessionResponse": "session/close",
    "DeleteSessionResponse": "session/delete",
    "SetSessionModeResponse": "session/set_mode",
    "SetSessionConfigOptionResponse": "session/set_config_option",
    "PromptResponse": "session/prompt",
    "SessionNotification": "session/update",
    "RequestPermissionRequest": "session/request_permission",
    "ReadTextFileRequest": "fs/read_text_file",
    "WriteTextFileRequest": "fs/write_text_file",
    "CancelRequestNotification": "$/cancel_request",
}


def schema_file():
    if not OFFICIAL.exists() and shutil.which("npm"):
        _store(OFFICIAL, _from_npm())
    if OFFICIAL.exists():
        return OFFICIAL
    if not GENERATED.exists():
        _store(GENERATED, _from_python_sdk())
    return GENERATED


def _from_npm():
    with tempfile.TemporaryDirectory() as folder:
        command = ["npm", "pack", "--loglevel=error", "--prefer-offline", f"{PACKAGE}@{VERSION}"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as package:
            return package.extractfile("package/schema/v1/schema.json").read()


def _from_python_sdk():
    from acp import schema
    from pydantic.json_schema import models_json_schema

    models = [(getattr(schema, name), "validation") for name in [*SDK_MODELS, "Error"]]
    _, document = models_json_schema(models)
    for name, method in SDK_MODELS.items():
        document["$defs"][name]["x-method"] = method
    return json.dumps(document).encode()


def _store(path, data):
    CACHE.mkdir(exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}")
    partial.write_bytes(data)
    partial.replace(path)
