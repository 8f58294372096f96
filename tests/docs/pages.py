"""Finds the Markdown pages, and the code blocks in them."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PATTERNS = ["*.md", "docs/**/*.md", "benchmarks/*.md", "csrc/**/*.md"]
PAGES = sorted(page for pattern in PATTERNS for page in ROOT.glob(pattern))

FENCED = re.compile(r"^( *)```(?P<language>[^\n]*)\n(?P<body>.*?)^\1```$", re.M | re.S)


class Block(NamedTuple):
    line: int
    language: str
    source: str
    output: str | None  # the text block that comes straight after it


def name_of(page):
    return str(page.relative_to(ROOT))


def read(page):
    return page.read_text(encoding="utf-8")


def blocks_in(text):
    for match in FENCED.finditer(text):
        after = FENCED.match(text[match.end() :].lstrip("\n"))
        yield Block(
            text.count("\n", 0, match.start()) + 1,
            match["language"],
            textwrap.dedent(match["body"]),
            textwrap.dedent(after["body"]) if after and after["language"] == "text" else None,
        )
