"""python -m tpool run: starts a program as Python would, in this process, after install().

runpy would not do: it takes __main__ away again while the program's threads and exit hooks run.
"""

import builtins
import contextlib
import importlib.util
import os
import pkgutil
import signal
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader, SourcelessFileLoader
from types import CodeType, ModuleType
from typing import Any, NoReturn

from .._inspect.dump import dump
from .imports import when_imported
from .installer import install

_HELP = """\
usage: python -m tpool run [--dump-on SIGNAL] SCRIPT [ARG ...]
       python -m tpool run [--dump-on SIGNAL] -m MODULE [ARG ...]

Run a program as `python` would, with tpool.install() in effect.

options:
  --dump-on SIGNAL  call tpool.dump() whenever this signal comes; may be repeated

examples:
  python -m tpool run crawl.py urls.txt
  python -m tpool run --dump-on SIGUSR1 -m uvicorn app:app"""

# These cannot be caught, or would come again as soon as a handler had returned.
_FATAL_SIGNALS = {"SIGKILL", "SIGSTOP", "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGSEGV"}


def main(words: list[str]) -> None:
    signals, words = _parse_options(words)
    if words[:1] in (["-h"], ["--help"]):
        print(_HELP)
        return
    is_module, target, arguments = _parse(words)
    _install_here_and_in_children(*signals)
    sys.argv[:] = ["-m" if is_module else target, *arguments]
    program = _module(target) if is_module else _script(target)
    try:
        code = _code_of(program)
    except (SyntaxError, ValueError) as error:
        _exit_by(error.with_traceback(None))
    sys.modules["__main__"] = program
    try:
        exec(code, vars(program))
    except Exception as error:
        own = error.__traceback__
        _exit_by(error.with_traceback(own and own.tb_next))


def _install_here_and_in_children(*signals: int) -> "_Inherited":
    """A child that multiprocessing spawns, such as a uvicorn worker, is a new interpreter.

    It is sent a pickled copy of its parent's `_config`.
    """

    def add_to_config(process: Any) -> None:
        getattr(process.current_process(), "_config", {})["tpool"] = _Inherited(signals)

    install()
    for number in signals:
        signal.signal(number, _dump_on_signal)
    when_imported("multiprocessing.process", add_to_config)
    return _Inherited(signals)


class _Inherited:
    def __init__(self, signals: tuple[int, ...]) -> None:
        self._signals = signals

    def __reduce__(self) -> tuple[object, tuple[int, ...]]:
        return _install_here_and_in_children, self._signals


def _dump_on_signal(number: int, frame: object) -> None:
    """An error, as from a broken or closed stderr, would come out of the program's own code."""
    with contextlib.suppress(OSError, ValueError, MemoryError, RecursionError):
        dump()


def _parse_options(words: list[str]) -> tuple[list[int], list[str]]:
    """Return the signals to dump on, and the words after the options."""
    signals = []
    while words and words[0].partition("=")[0] == "--dump-on":
        option, *words = words
        if "=" in option:
            words.insert(0, option.partition("=")[2])
        signals.append(_signal(words.pop(0) if words else ""))
    return signals, words


def _signal(word: str) -> int:
    name = "SIG" + word.upper().removeprefix("SIG")
    try:
        found = signal.Signals(int(word)) if word.isdecimal() else signal.Signals[name]
    except (KeyError, ValueError):
        _fail(f"--dump-on needs a signal, such as SIGUSR1, not {word!r}")
    if found.name in _FATAL_SIGNALS:
        _fail(f"--dump-on cannot handle {found.name}: use another, such as SIGUSR1")
    return int(found)


def _parse(words: list[str]) -> tuple[bool, str, list[str]]:
    """All that follows the target is the program's."""
    match words:
        case ["-m", module, *arguments]:
            return True, module, arguments
        case ["--", script, *arguments]:
            return False, script, arguments
        case [] | ["-m"] | ["--"]:
            _fail("run needs a script, or -m and a module (see --help)")
    first, *arguments = words
    if first.startswith("-m"):
        return True, first[2:], arguments
    if first.startswith("-"):
        _fail(f"run has no option {first} (see --help)")
    return False, first, arguments


def _module(name: str) -> ModuleType:
    spec = _find(name)
    if spec.submodule_search_locations is not None:
        spec = _find(f"{name}.__main__")
    sys.argv[0] = spec.origin or name
    return _from_spec(spec)


def _find(name: str) -> ModuleSpec:
    """Its packages are imported. An error in one of them is the program's, and has a traceback."""
    try:
        spec = importlib.util.find_spec(name) if all(name.split(".")) else None
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        spec = None
    if spec is None:
        _fail(f"no module named {name!r}")
    return spec


def _script(name: str) -> ModuleType:
    path = os.path.abspath(name)
    if not os.path.exists(path) and name.isidentifier():
        _fail(f"cannot run {name!r}: no such file. {_hint_for(name)}")
    if not sys.flags.safe_path:
        del sys.path[0]  # the current directory, which -m has put there
    if (finder := pkgutil.get_importer(path)) is not None:  # a directory or a zip file
        sys.path.insert(0, path)
        return _from_spec(finder.find_spec("__main__") or _fail(f"no __main__.py in {name!r}"))
    if not sys.flags.safe_path:
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    loader = SourcelessFileLoader if path.endswith(".pyc") else SourceFileLoader
    return _new_main(__file__=path, __loader__=loader("__main__", path))


def _hint_for(command: str) -> str:
    if command in ("python", "python3"):
        return f"Leave out {command!r}: `run` takes the script itself."
    return f"For an installed program, use `run -m {command}`."


def _from_spec(spec: ModuleSpec) -> ModuleType:
    return _new_main(
        __file__=spec.origin, __loader__=spec.loader, __package__=spec.parent, __spec__=spec
    )


def _new_main(**names: object) -> ModuleType:
    program = ModuleType("__main__")
    vars(program).update(names, __builtins__=builtins)
    return program


def _code_of(program: Any) -> CodeType:
    loader, spec = program.__loader__, program.__spec__
    try:
        if spec is None and isinstance(loader, SourceFileLoader):  # a script is never cached
            return compile(loader.get_data(loader.path), loader.path, "exec", dont_inherit=True)
        code: CodeType | None = loader.get_code(spec.name if spec else "__main__")
    except (ImportError, OSError) as error:
        _fail(f"cannot run {sys.argv[0]!r}: {getattr(error, 'strerror', error)}")
    return code or _fail(f"cannot run {spec.name!r}: it has no Python code")


def _exit_by(error: Exception) -> NoReturn:
    """As for an uncaught exception, without this file's frames."""
    sys.excepthook(type(error), error, error.__traceback__)
    sys.exit(1)


def _fail(message: str) -> NoReturn:
    print("tpool:", message, file=sys.stderr)
    sys.exit(2)
