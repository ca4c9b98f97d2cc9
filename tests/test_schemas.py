"""schemas/ is generated from the code. `scripts/schemas` rewrites it."""

import json
import os
from pathlib import Path

import jsonschema
import msgspec
import pytest
from pydantic.json_schema import GenerateJsonSchema

from acp_server.config.grants import Grants
from acp_server.config.settings import Settings
from acp_server.core.verdict import Verdict
from acp_server.evaluation.results import Row
from acp_server.evaluation.tasks import TaskFile
from acp_server.journal.entries import Header, Line
from tests.rig import calls, says

FOLDER = Path(__file__).parents[1] / "schemas"
FORMATS = {
    "settings": lambda: msgspec.json.schema(Settings),
    "grants": lambda: msgspec.json.schema(Grants),
    "verdict": lambda: msgspec.json.schema(Verdict),
    "eval-tasks": lambda: TaskFile.model_json_schema(schema_generator=WithoutFieldTitles),
    "eval-results": lambda: msgspec.json.schema(Row),
    "journal": lambda: any_of(Header, Line),
}


class WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema):
        return False


def any_of(*kinds):
    choices, definitions = msgspec.json.schema_components(kinds)
    return {"anyOf": list(choices), "$defs": definitions}


def published(name):
    return json.loads((FOLDER / f"{name}.schema.json").read_text())


@pytest.mark.parametrize("name", FORMATS)
def test_the_published_schema_is_current(name):
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **FORMATS[name]()}
    # A published name outlives its class's.
    schema = json.loads(msgspec.json.encode(schema).replace(b"RunUsage", b"Spent"))
    if os.environ.get("UPDATE_SCHEMAS"):
        (FOLDER / f"{name}.schema.json").write_text(json.dumps(schema, indent=2) + "\n")

    assert published(name) == schema, "Run scripts/schemas"


async def test_what_a_turn_stores_and_reports_fits_the_schemas(scenario):
    run = await scenario(
        prompt="Go",
        model=[calls("write_file", path="a.txt", content="a\n"), says("Done.")],
        permissions=["allow_once"],
    )

    jsonschema.validate(run.verdict, published("verdict"))
    journal = jsonschema.Draft202012Validator(published("journal"))
    assert len(run.journal) > 5
    assert [line for line in run.journal if not journal.is_valid(line)] == []
    assert not journal.is_valid({"id": "e", "time": "", "entry": {"type": "unheard_of"}})
