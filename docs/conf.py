"""The manual's site: sphinx-build -W -c docs . build/site

The source directory is the whole repository, so that a link to a design note or to the changelog
is the same in the site as between the files.
"""

import inspect
import os
import re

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

# Describe the C functions as help() does, and not by their stubs.
os.environ["SPHINX_AUTODOC_IGNORE_NATIVE_MODULE_TYPE_STUBS"] = "1"
default_role = "literal"  # docstrings mark code with single backticks
smartquotes_action = "D"  # dashes only: "abort" in a docstring is a string that readers copy
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_mock_imports = ["distributed", "prometheus_client"]
autodoc_typehints = "none"
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"tpool {release}"
html_extra_path = ["theme/index.html"]
html_static_path = ["theme/output.css"]
html_css_files = ["output.css"]
html_copy_source = False
html_show_copyright = False


def escape_stars(app, kind, name, value, options, lines):
    """Docstrings are written for help(), so the stars of fn(*args, **kwargs) are not emphasis."""
    lines[:] = [re.sub(r"(`+[^`]*`+)|\*", lambda code: code[1] or r"\*", line) for line in lines]


def signature_of_init(app, kind, name, value, options, signature, returns):
    """autodoc prefers an inherited __new__, which takes anything, to the class's own __init__."""
    if kind == "class" and signature == "(*args, **kwargs)":
        bound = inspect.signature(value.__init__.__get__(value))
        return stringify_signature(bound, show_annotation=False), None
    return None


def setup(app):
    app.connect("autodoc-process-signature", signature_of_init)
    app.connect("autodoc-process-docstring", escape_stars, priority=0)  # before napoleon's markup
