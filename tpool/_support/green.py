"""Detecting gevent and eventlet. Their threads are greenlets, and a wait in C blocks them all."""

import threading
from types import BuiltinFunctionType


def is_green() -> bool:
    return not isinstance(threading.get_ident, BuiltinFunctionType)


def require_real_threads() -> None:
    if is_green():
        raise RuntimeError(
            "tpool needs real threads, and gevent or eventlet has patched `threading`. Only the "
            "plain ThreadPoolExecutor with the standard arguments works here, made after the "
            "patching: it is then the standard library's."
        )
