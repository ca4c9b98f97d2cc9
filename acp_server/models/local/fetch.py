"""A script that talks to Hugging Face's hub through `huggingface_hub`.

Arguments: `list REPOSITORY`, or `get REPOSITORY PATH PARTIAL_FILE`. The last line of its output is
the list as JSON or, if the exit code is not 0, the cause of the failure.

`hf_hub_download` is not used: it discards an interrupted download instead of resuming it.
"""

import json
import sys
from pathlib import Path
from urllib.parse import quote

import httpx2
import huggingface_hub as hub
from huggingface_hub import constants
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from acp_server.models.network import certificates

TIMEOUT = 120  # Seconds without a byte.


def trust_our_authorities() -> None:
    """The library's own client refuses many companies' authorities from Python 3.13."""
    hooks = hub.get_session().event_hooks
    hub.set_client_factory(
        lambda: httpx2.Client(
            verify=certificates(), event_hooks=hooks, follow_redirects=True, timeout=None
        )
    )


def list_files(repository: str) -> None:
    entries = hub.list_repo_tree(repository, recursive=True)
    files = [entry for entry in entries if isinstance(entry, hub.RepoFile)]
    print(json.dumps([describe(repository, file) for file in files]))


def describe(repository: str, file: hub.RepoFile) -> dict[str, object]:
    """The fields of a `HubFile`."""
    version = quote(file.lfs.sha256 if file.lfs else file.blob_id, safe="")
    folder = Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")
    blob = folder / "blobs" / version
    return {
        "path": file.path,
        "size": file.size,
        "version": version,
        "sha256": file.lfs.sha256 if file.lfs else None,
        "cached": str(blob) if blob.is_file() and blob.stat().st_size == file.size else None,
    }


def get(repository: str, path: str, partial: str) -> None:
    """Append the rest of the file to `partial`, printing an empty line whenever it has grown."""
    held = Path(partial).stat().st_size
    headers = build_hf_headers() | {"Accept-Encoding": "identity"}
    if held:
        headers["Range"] = f"bytes={held}-"
    url = hub.hf_hub_url(repository, path)
    with hub.get_session().stream("GET", url, headers=headers, timeout=TIMEOUT) as response:
        hub.hf_raise_for_status(response)
        # A server that ignores the range sends the whole file again.
        with open(partial, "ab" if response.status_code == 206 else "wb") as out:
            for chunk in response.iter_bytes():
                out.write(chunk)
                out.flush()
                print()


if __name__ == "__main__":
    try:
        trust_our_authorities()
        (list_files if sys.argv[1] == "list" else get)(*sys.argv[2:])
    except HfHubHTTPError as error:
        sys.exit(f"HTTP {error.response.status_code}")
    except Exception as error:
        sys.exit(" ".join(str(error).split()) or type(error).__name__)
