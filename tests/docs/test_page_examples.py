"""Each Python block in the pages is a whole program, and prints the text block after it.

In that text, "..." stands for anything. A program with no such block must print nothing.
"""

import ast
import doctest
import subprocess
import sys
from importlib.util import find_spec

import pytest
from pages import PAGES, blocks_in, name_of, read

BLOCKS = {
    f"{name_of(page)}:{block.line}": block for page in PAGES for block in blocks_in(read(page))
}
PROGRAMS = {place: block for place, block in BLOCKS.items() if block.language == "python"}
OTHER_LANGUAGES = {"c", "console", "sh", "text", "{eval-rst}", "{toctree}"}
# Only these may be missing, so that a misspelt import fails rather than skips.
OPTIONAL = {"anyio", "dask", "distributed", "fastapi", "prometheus_client", "tqdm"}


def imports_of(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def check(program, directory):
    (directory / "example.py").write_text(program.source, encoding="utf-8")
    command = [sys.executable, "-X", "faulthandler", "example.py"]
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    is_shown = doctest.OutputChecker().check_output
    assert is_shown(program.output or "", done.stdout, doctest.ELLIPSIS), done.stdout


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_an_example_prints_what_its_page_shows(program, tmp_path):
    for name in OPTIONAL.intersection(imports_of(program.source)):
        if find_spec(name) is None:
            pytest.skip(f"needs {name}")
    check(program, tmp_path)


def test_no_example_is_passed_over():
    assert {"README.md", "docs/tutorial.md"} <= {place.partition(":")[0] for place in PROGRAMS}
    unknown = [
        place
        for place, block in BLOCKS.items()
        if block.language not in OTHER_LANGUAGES and place not in PROGRAMS
    ]
    assert unknown == []


@pytest.mark.parametrize(
    "page",
    [
        "```python\nprint(1)\n```\n\n```text\n2\n```",
        "```python\nprint(1)\n```\n\nUnrelated:\n\n```text\n1\n```",
        "```python\nimport logging\nlogging.error('unread')\n```",
        "- In a list:\n\n  ```python\n  raise SystemExit(1)\n  ```",
    ],
)
def test_a_wrong_example_fails(page, tmp_path):
    with pytest.raises(AssertionError):
        check(next(blocks_in(page)), tmp_path)
