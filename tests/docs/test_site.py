"""The built site. It needs the `docs` extra."""

import concurrent.futures.thread
import inspect
import re
import subprocess
import sys

import pytest
from pages import ROOT, read

import tpool

pytest.importorskip("myst_parser")

REMOTE = r"""["']?(?:https?:)?//"""
LOADS_FROM_ELSEWHERE = re.compile(
    rf"(?:\bsrc(?:set)?=|<link\b[^>]*\bhref=|\burl\(|@import\s*|\bimport\b[^;\n]*\bfrom\s*){REMOTE}"
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-P", "-m", "sphinx", "-qW", "-c", ROOT / "docs", ROOT, site]
    subprocess.run(command, check=True, timeout=100)
    return site


def public_names():
    """Those of tpool and of its classes, except what the standard library describes."""
    standard = {*concurrent.futures.__all__, "BrokenThreadPool", "InvalidStateError"}
    own = {"Executor", "Future", "ThreadPoolExecutor", "as_completed", "wait"}
    yield from set(tpool.__all__) - (standard - own)
    for kind in (tpool.ThreadPoolExecutor, tpool.Future, tpool.Task, tpool.BlockingQueue):
        for name in dir(kind):
            owner = next(base for base in inspect.getmro(kind) if name in vars(base))
            if not name.startswith("_") and owner.__module__.startswith("tpool"):
                yield f"{kind.__name__}.{name}"


def test_the_reference_has_every_public_name(site):
    described = set(re.findall(r'id="tpool\.([\w.]+)"', read(site / "docs/api.html")))
    assert set(public_names()) - described == set()


def test_the_reference_has_the_whole_docstring_of_a_c_method(site):
    only_in_the_stub = "An idle key takes no memory"
    assert only_in_the_stub not in tpool.Executor.options.__doc__
    assert only_in_the_stub in " ".join(read(site / "docs/api.html").split())


def test_a_name_in_a_docstring_links_to_its_entry(site):
    entry = read(site / "docs/api.html").partition('id="tpool.ThreadPoolExecutor.group"')[2]
    assert 'href="#tpool.TaskGroup"' in entry.partition("</dd>")[0]


def test_the_reference_shows_no_private_module(site):
    assert "tpool._" not in re.sub(r"<[^>]*>", "", read(site / "docs/api.html"))


def test_it_loads_nothing_from_another_host(site):
    files = [path for path in site.rglob("*") if path.suffix in (".html", ".css", ".js", ".svg")]
    assert site / "docs/tutorial.html" in files
    assert [path for path in files if LOADS_FROM_ELSEWHERE.search(read(path))] == []
