"""Where exceptions go when there is no caller to raise them to."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from . import sentry
from .signals import installed_handlers, is_from_signal

LOGGER = logging.getLogger("tpool")
# Errors that the standard pool also logs go to its logger, with the same messages.
STANDARD_LOGGER = logging.getLogger("concurrent.futures")

_WARNINGS = {
    "abandoned": "abandoned %r, which was interrupted and has not returned (pool %s)",
    "overrun": "a run of the periodic task %r took so long that others were missed (pool %s)",
    "timed_out": "interrupted a run of the periodic task %r at its task_timeout (pool %s)",
}


def log_error(doing: str, culprit: object, error: BaseException) -> None:
    LOGGER.error("exception while %s %r", doing, culprit, exc_info=exc_info(error))


def call_and_log(function: Callable[..., object], *args: object) -> None:
    """Call user code and log its exception, unless a signal handler raised that."""
    handlers = installed_handlers()
    try:
        function(*args)
    except BaseException as error:
        if is_from_signal(error, handlers):
            raise
        log_error("calling", function, error)


def warn_of_task(event: str, pool: str, future: Any) -> None:
    LOGGER.warning(_WARNINGS[event], getattr(future, "_tpool_fn", future), pool)


def log_callback_error(future: Future[Any], error: BaseException) -> None:
    STANDARD_LOGGER.error("exception calling callback for %r", future, exc_info=exc_info(error))


def report_uncaught(error: BaseException) -> None:
    """Report the exception of a task from execute(), as that of a thread would be."""
    try:
        sentry.capture_uncaught(error)
    except Exception as failure:  # a change in Sentry must not keep the error from the hook
        log_error("reporting to Sentry", error, failure)
    threading.excepthook(threading.ExceptHookArgs((*exc_info(error), threading.current_thread())))


def report_failure(future: Future[Any]) -> None:
    if not future.cancelled() and (error := future.exception()) is not None:
        report_uncaught(error)


def exc_info(error: BaseException) -> tuple[type[BaseException], BaseException, Any]:
    """Return the tuple form, because logging ignores an `exc_info` exception that is falsy."""
    return type(error), error, error.__traceback__
