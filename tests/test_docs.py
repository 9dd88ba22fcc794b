"""The manual's examples run, its links lead somewhere, and its schema is today's."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from recgate.config import Config, schema

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
SCHEMA = json.loads((ROOT / "docs" / "recgate.schema.json").read_text())


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {"__name__": "example"})


def test_configs_are_valid_for_recgate_and_for_editors():
    files = [*ROOT.glob("examples/*.yaml"), ROOT / "src/recgate/demo/recgate.yaml"]
    for text in [*(file.read_text() for file in files), *(text for page in PAGES for text in blocks(page, "yaml"))]:
        config = {"name": "example"} | YAML(typ="safe").load(text)
        Config.model_validate(config)
        jsonschema.validate(json.loads(json.dumps(config, default=str)), SCHEMA)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"name": "example", "models": {"mf": {"kind": "als", "factor": 4}}}, SCHEMA)


def test_the_schema_is_current():
    assert SCHEMA["properties"].keys() == schema()["properties"].keys()
    assert {name: set(part.get("properties", ())) for name, part in SCHEMA["$defs"].items()} == {
        name: set(part.get("properties", ())) for name, part in schema()["$defs"].items()
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
