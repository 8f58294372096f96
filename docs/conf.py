"""The manual's site: sphinx-build -W -c docs . build/site

The source directory is the whole repository, so that a link to a design note or to the changelog
is the same in the site as between the files.
"""

import ast
import inspect
import os
import re
from pathlib import Path

from sphinx.util.inspect import stringify_signature

import tpool

project = "tpool"
release = tpool.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "docs/index"
include_patterns = [
    "docs/**.md",
    "csrc/**.md",
    "benchmarks/README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
]
exclude_patterns = [".*", "build"]
myst_heading_anchors = 3

# Load the real extension and not its stub, from which only the docstrings are taken.
os.environ["SPHINX_AUTODOC_IGNORE_NATIVE_MODULE_TYPE_STUBS"] = "1"
default_role = "literal"  # docstrings mark code with single backticks
smartquotes_action = "D"  # dashes only: "abort" in a docstring is a string that readers copy
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_mock_imports = ["distributed", "prometheus_client"]
autodoc_typehints = "none"
maximum_signature_line_length = 250  # an executor's options get a line each
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"tpool {release}"
html_extra_path = ["theme/index.html"]
html_static_path = ["theme/output.css"]
html_css_files = ["output.css"]
html_copy_source = False
html_show_copyright = False


def docstrings_in(scope, prefix=""):
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from docstrings_in(node, f"{prefix}{node.name}.")
        elif isinstance(node, ast.FunctionDef):
            yield prefix + node.name, ast.get_docstring(node)


STUB = dict(docstrings_in(ast.parse(Path(tpool.__file__).with_name("_core.pyi").read_bytes())))


def read_the_stub(app, kind, name, value, options, lines):
    """A C function has only the opening of its docstring."""
    if inspect.isbuiltin(value) or inspect.ismethoddescriptor(value):
        lines[:] = [*STUB[value.__qualname__].splitlines(), ""]


def escape_stars(app, kind, name, value, options, lines):
    """Docstrings are written for help(), so the stars of fn(*args, **kwargs) are not emphasis."""
    lines[:] = [re.sub(r"(`+[^`]*`+)|\*", lambda code: code[1] or r"\*", line) for line in lines]


# Markup, which stays as it is, or else a name and its empty brackets.
WORD = re.compile(r"^:vartype .*|^\s*:[^:]+:|`+[^`]*`+|(?P<name>\w+(?:\.\w+)*)(?P<call>\(\))?")
METHODS = {"execute", "group", "invoke_all", "invoke_any", "map_unordered", "options", "resize"}
METHODS |= {"running_tasks", "shutdown", "shutdown_now", "stats", "submit"}


def marked_up(word):
    name = (word["name"] or "").removeprefix("tpool.")
    if word["call"] and name in METHODS:
        return f":py:obj:`{word[0]} <tpool.ThreadPoolExecutor.{name}>`"
    if name in tpool.__all__ and (word["call"] or name[0].isupper()):
        return f":py:obj:`{word[0]} <tpool.{name}>`"
    return f"`{word[0]}`" if word["call"] else word[0]


def link_names(app, kind, name, value, options, lines):
    """Docstrings name classes and calls in plain text. On the site those are code, and links."""
    lines[:] = [WORD.sub(marked_up, line) for line in lines]


def shorten_types(app, kind, name, value, options, lines):
    """The type of a field is spelt with the module that defines it, which may be private."""
    lines[:] = [re.sub(r"\b(tpool\._[\w.]+|collections\.abc)\.", "", line) for line in lines]


def signature_of_init(app, kind, name, value, options, signature, returns):
    """autodoc prefers an inherited __new__, which takes anything, to the class's own __init__."""
    if kind == "class" and signature == "(*args, **kwargs)":
        bound = inspect.signature(value.__init__.__get__(value))
        return stringify_signature(bound, show_annotation=False), None
    return None


def setup(app):
    app.connect("autodoc-process-signature", signature_of_init)
    app.connect("autodoc-process-docstring", read_the_stub, priority=0)
    app.connect("autodoc-process-docstring", escape_stars, priority=1)  # before napoleon's markup
    app.connect("autodoc-process-docstring", link_names, priority=600)  # after it
    app.connect("autodoc-process-docstring", shorten_types, priority=601)
