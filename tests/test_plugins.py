"""Users' code is kept with all that it imports from the project."""

import shutil
import subprocess
import sys
from dataclasses import replace
from uuid import uuid4

import pytest

from recgate.night.snapshots import save
from recgate.plugins import code_of, load_object

LAYOUTS = {
    "a module": ("import NAME", "NAME.WEIGHT", {"NAME.py": "WEIGHT = 1"}),
    "a name": ("from NAME import WEIGHT as w", "w", {"NAME.py": "import math\nWEIGHT = 1"}),
    "a folder": ("import NAME.deep.er", "NAME.deep.er.WEIGHT", {"NAME/deep/er.py": "WEIGHT = 1"}),
    "a package's relative import": (
        "from NAME import outer",
        "outer.WEIGHT",
        {"NAME/__init__.py": "", "NAME/outer.py": "from .inner import *", "NAME/inner.py": "WEIGHT = 1"},
    ),
    "a late import": (
        "from NAME import late",
        "late()",
        {"NAME.py": "def late():\n    import NAME_2\n    return NAME_2.WEIGHT", "NAME_2.py": "WEIGHT = 1"},
    ),
}


@pytest.mark.parametrize(("statement", "expression", "files"), LAYOUTS.values(), ids=LAYOUTS)
def test_kept_code_runs_beside_an_edit_of_what_it_imports(tmp_path, statement, expression, files):
    name = f"helper_{uuid4().hex}"

    def write(weight):
        for path, text in {**files, "model.py": f"{statement}\ndef weight():\n    return {expression}"}.items():
            file = tmp_path / path.replace("NAME", name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text.replace("NAME", name).replace("WEIGHT = 1", f"WEIGHT = {weight}"))

    write(1)
    kept = code_of("model:weight", tmp_path)
    assert len(kept.imports) == len(files)
    assert load_object("model:weight", tmp_path)() == 1
    write(2)
    assert str(code_of("model:weight", tmp_path)) != str(kept)
    assert load_object("model:weight", tmp_path)() == 2
    assert load_object("model:weight", tmp_path, kept)() == 1
    shutil.rmtree(tmp_path)
    assert load_object("model:weight", tmp_path / "elsewhere", kept)() == 1


def test_a_module_named_like_one_that_it_imports_gets_the_installed_one(tmp_path):
    (tmp_path / "random.py").write_text("import random\ndef draw():\n    return random.Random(0).random()")
    assert code_of("random:draw", tmp_path).imports == {}
    assert 0 < load_object("random:draw", tmp_path)() < 1


def test_portable_code_reaches_a_process_without_the_project(tmp_path):
    name = f"helper_{uuid4().hex}"
    (tmp_path / f"{name}.py").write_text("class Weight:\n    size = 7")
    (tmp_path / "model.py").write_text(f"from {name} import Weight\nclass Model:\n    weight = Weight()")
    model = load_object("model:Model", tmp_path, replace(code_of("model:Model", tmp_path), portable=True))()
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).weight.size)"
    assert subprocess.check_output([sys.executable, "-c", script], input=save(model, str(tmp_path)).rest) == b"7\n"
