"""The command: python -m tpool tune module:function."""

import argparse
import contextlib
import json
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NoReturn

from . import words
from .report import TuneError, TuneReport, plot_format
from .sweep import tune

_DESCRIPTION = """\
Find how many workers a task should have, by running it at a range of counts.

This is a load test: it really calls the task, many times with each input and
as fast as it can. Give it only a task that is safe to repeat, aimed at
something that may be put under load."""

_EXAMPLES = """\
examples:
  python -m tpool tune time:sleep 0.01 --workers 1,2,4
  python -m tpool tune jobs.py:make_thumbnail photos/*.jpg --plot tune.png
  python -m tpool tune app.client:fetch --inputs-file urls.txt --json"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _fail(f"{message} (see --help)", 2)


def _make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        usage="python -m tpool tune TARGET [INPUT ...] [options]",
        description=_DESCRIPTION,
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("command", choices=["tune"], metavar="tune", help=argparse.SUPPRESS)
    add("target", metavar="TARGET", help="the task: module:function or file.py:function")
    add("words", metavar="INPUT", nargs="*", default=[], help="an argument to call the task with")
    add("--inputs-file", metavar="FILE", help="UTF-8 text with one input a line; - is stdin")
    add("--inputs-from", metavar="MODULE:NAME", help="an iterable of inputs, or its function")
    add("--text", action="store_true", help="keep inputs such as 42 or [1, 2] as strings")
    add("--workers", metavar="COUNTS", help="such as 1,2,4 or 1-8 (default: up while it helps)")
    add("--duration", metavar="TIME", default="0.5", help="of each measurement (default: 0.5s)")
    add("--repeats", metavar="N", type=int, default=3, help="of each count (default: 3)")
    add("--initializer", metavar="TARGET", help="called on each worker before its first call")
    add("--finalizer", metavar="TARGET", help="called on each worker after its last call")
    add("--json", action="store_true", help="print the report as JSON")
    add("--plot", metavar="FILE", help="also draw it, as .png, .svg or .pdf (needs matplotlib)")
    add("--quiet", action="store_true", help="show no progress")
    return parser


def main() -> None:
    options = _make_parser().parse_intermixed_args()
    try:
        words.refuse_split_values(sys.argv[1:])
        plot = None if options.plot is None else _checked_plot_path(options.plot)
        with _output_to_stderr():
            report = _run(options)
        print(json.dumps(report.as_dict(), indent=2) if options.json else report, flush=True)
        if plot is not None:
            report.plot(plot)
    except TuneError as error:
        _fail(str(error), 1)
    except (ImportError, OSError, RuntimeError, TypeError, ValueError) as error:
        _fail(str(error), 2)
    except KeyboardInterrupt:
        _fail("interrupted", 128 + signal.SIGINT)


def _run(options: argparse.Namespace) -> TuneReport:
    workers = None if options.workers is None else words.counts_of(options.workers)
    duration = words.seconds_of(options.duration)
    return tune(
        words.find_callable(options.target),
        _inputs(options),
        workers=workers,
        duration=duration,
        repeats=options.repeats,
        initializer=options.initializer and words.find_callable(options.initializer),
        finalizer=options.finalizer and words.find_callable(options.finalizer),
        progress=not options.quiet,
    )


def _inputs(options: argparse.Namespace) -> Iterable[Any] | None:
    sources = (options.words or None, options.inputs_file, options.inputs_from)
    given = sum(source is not None for source in sources)
    if given > 1:
        raise ValueError("give inputs in one way: as words, by --inputs-file or by --inputs-from")
    if not given:
        return None
    if options.inputs_from is not None:
        return words.find_inputs(options.inputs_from)
    texts: list[str] = options.words or words.lines_of(options.inputs_file)
    return texts if options.text else [words.value_of(text) for text in texts]


def _checked_plot_path(name: str) -> Path:
    """Before the test, which takes time and puts load on something."""
    path = Path(name).expanduser()
    plot_format(path)
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"--plot needs the name of a file in an existing directory, not {name!r}")
    if find_spec("matplotlib") is None:  # importing it now would add to the memory measured
        raise ValueError("--plot needs matplotlib: pip install matplotlib")
    return path


@contextlib.contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Keep what the task prints, from C or a subprocess too, out of the report."""
    stdout = sys.stdout.fileno()
    saved = os.dup(stdout)
    os.dup2(sys.stderr.fileno(), stdout)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, stdout)
        os.close(saved)


def _fail(message: str, status: int) -> NoReturn:
    print("tpool:", *message.splitlines(), file=sys.stderr)
    sys.exit(status)
