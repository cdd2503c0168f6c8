"""The examples and the manual's code run as written."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    "product_regressor": "Vesta's year: 1325 days",
    "product_classifier": "log-odds of turbulent = ",
    "mlp_regressor": "At x = 1: -0.833, truly -0.833",
    "mlp_classifier": "Confusion matrix",
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    assert EXAMPLES[name] in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, punn_cli, capfd):
    """Runs `python` blocks and the punn commands in `sh` blocks. A `text` block starts the last command's output."""
    shutil.copytree(ROOT / "examples", "examples")
    text, names, output = page.read_text("utf-8"), {}, ""
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(code, names)
            capfd.readouterr()
        elif language == "toml":
            Path("study.toml").write_text(code, "utf-8")
        elif language == "text":
            assert output.splitlines()[0] == code.splitlines()[0]
        for line in re.findall(r"^(?:uv run )?punn (.*)", code, re.MULTILINE) if language == "sh" else ():
            status, output, errors = punn_cli(*shlex.split(line, comments=True))
            assert status == 0, errors
    for link in re.findall(r"\]\(([\w./-]+)[#)]", text):
        assert (page.parent / link).exists()
