"""Parsing command-line arguments into those of tune(). A bad one raises ValueError."""

import ast
import codecs
import functools
import importlib
import itertools
import pkgutil
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from .report import describe_error

_SECONDS_IN = {"": 1, "s": 1, "ms": 0.001, "m": 60, "min": 60}

# For an option: the words that would continue its value, and how such a value is written.
_CONTINUATIONS = {
    "--workers": (re.compile(r"[\d,]+|-"), "1,2,4"),
    "--duration": (re.compile(r"ms|s|secs?|seconds?|m|mins?|minutes?"), "500ms"),
}


def refuse_split_values(arguments: list[str]) -> None:
    """In `--workers 1 2 4`, the 2 and the 4 would become inputs, and the task would get them."""
    for option, (value, after) in zip(arguments, itertools.pairwise(arguments[1:]), strict=False):
        if option in _CONTINUATIONS:
            continuation, example = _CONTINUATIONS[option]
            if continuation.fullmatch(after):
                raise ValueError(
                    f"{option} takes one word, such as {example}, not '{value} {after}'. "
                    f"If {after} is an input, put it straight after the target"
                )


def find(target: str) -> Any:
    """Return what "module:name", "module.name" or "path/file.py:name" stands for."""
    name = target.strip().removesuffix("()")
    source, _, attribute = name.rpartition(":")
    if name.endswith(".py") or not re.search(r".[:.]\w", name):
        raise ValueError(f"expected module:name or file.py:name, not {target!r}")
    try:
        if source.endswith(".py") or "/" in source:
            module = _import_file(Path(source.rstrip(":")).expanduser().with_suffix(".py"))
            return functools.reduce(getattr, attribute.split("."), module)
        return pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:  # importing runs the user's code
        raise ValueError(f"cannot load {target}: {describe_error(error)}") from error


def _import_file(path: Path) -> object:
    """Import a file by its module name, so that it runs once and its relative imports work."""
    path = path.resolve(strict=True)
    root = path.parent
    while (root / "__init__.py").exists() and root != root.parent:
        root = root.parent
    sys.path.insert(0, str(root))
    name = ".".join(path.relative_to(root).with_suffix("").parts)
    module = importlib.import_module(name)
    if Path(getattr(module, "__file__", None) or "").resolve() != path:
        raise ImportError(f"another module is already named {name!r}: rename the file")
    return module


def find_callable(target: str) -> Callable[..., object]:
    found = find(target)
    if not callable(found):
        raise ValueError(f"{target} is not a function: its type is {type(found).__name__}")
    function: Callable[..., object] = found
    return function


def find_inputs(target: str) -> Iterable[Any]:
    """Return the iterable that the target is, or that it returns."""
    found = find(target)
    try:
        inputs: Iterable[Any] = found() if callable(found) else found
    except (Exception, SystemExit) as error:
        raise _inputs_failed(target, error) from error
    if inputs is None:
        raise ValueError(f"{target} gave None, not a list or other iterable of inputs")
    return _guarded(target, inputs) if isinstance(inputs, Iterator) else inputs


def _guarded(target: str, inputs: Iterator[Any]) -> Iterator[Any]:
    try:
        yield from inputs
    except (Exception, SystemExit) as error:
        raise _inputs_failed(target, error) from error


def _inputs_failed(target: str, error: BaseException) -> ValueError:
    return ValueError(f"{target} raised {describe_error(error)}")


def lines_of(name: str) -> list[str]:
    """Return the lines that are not blank, from a file or, for "-", from standard input."""
    data = sys.stdin.buffer.read() if name == "-" else Path(name).expanduser().read_bytes()
    text = _utf8(data, "standard input" if name == "-" else name)
    return [line for line in re.split(r"[\r\n]", text) if line.strip()]


def _utf8(data: bytes, source: str) -> str:
    """Decode strictly: a wrong guess would put real load on something with garbage inputs."""
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):  # first: LE extends UTF-16's
        cause = "it is UTF-32"
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        cause = "it is UTF-16"
    elif b"\0" in data:  # without its mark, UTF-16 can be valid UTF-8
        cause = "it has NUL bytes, as UTF-16 and binary files do"
    else:
        try:
            return data.decode().removeprefix("\N{BYTE ORDER MARK}")
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            cause = f"line {line} has the byte {data[error.start]:#04x}"
    raise ValueError(f"{source} is not UTF-8 text: {cause}. Save it as UTF-8, one input a line")


def value_of(word: str) -> Any:
    """Return the Python literal that the word is, or else the word."""
    try:
        with warnings.catch_warnings(action="ignore"):
            # The brackets keep "1,2" and "1 #2" from being read as a tuple and a number.
            (value,) = ast.literal_eval(f"[{word}]")
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return word
    return word if value is Ellipsis else value


def counts_of(text: str) -> list[int]:
    """Read "1,2,4", "1 2 4", "1-8", "1..8" or a mixture."""
    counts: list[int] = []
    for word in re.sub(r"\s*(-|\.\.)\s*", "-", text.strip("[]() ")).replace(",", " ").split():
        match = re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", word)
        if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
            raise ValueError(f"--workers takes counts from 1, such as 1,2,4 or 1-8, not {text!r}")
        counts += range(int(match[1]), int(match[2] or match[1]) + 1)
    return counts


def seconds_of(text: str) -> float:
    """Read "2", "0.5s", "500ms" or "1m"."""
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]*)\s*", text.lower())
    if not match or match[2] not in _SECONDS_IN:
        raise ValueError(f"--duration takes a time, such as 2, 0.5s or 500ms, not {text!r}")
    return float(match[1]) * _SECONDS_IN[match[2]]
