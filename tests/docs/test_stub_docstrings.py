"""Editors and the reference read a C function's docstring from the stub, and help() from C."""

import ast
import inspect
from pathlib import Path

import pytest
from pages import read

from tpool import _core


def functions_in(scope, owner):
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from functions_in(node, getattr(owner, node.name))
        elif isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            value = getattr(owner, node.name)
            if value.__doc__:
                yield pytest.param(node, value, id=value.__qualname__)


STUB = ast.parse(read(Path(_core.__file__).with_name("_core.pyi")))


def paragraphs(text):
    return [" ".join(paragraph.split()) for paragraph in text.split("\n\n")]


@pytest.mark.parametrize(("node", "value"), list(functions_in(STUB, _core)))
def test_the_c_docstring_is_the_opening_of_the_stubs(node, value):
    opening = paragraphs(value.__doc__)
    assert paragraphs(ast.get_docstring(node) or "")[: len(opening)] == opening


def test_options_describes_each_of_its_parameters():
    [node] = (node for node in ast.walk(STUB) if getattr(node, "name", None) == "options")
    names = list(inspect.signature(_core.Submitter.options).parameters)[1:]
    assert [name for name in names if f"\n    {name}: " not in ast.get_docstring(node)] == []
