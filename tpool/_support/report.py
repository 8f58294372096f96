"""Where exceptions go when there is no caller to raise them to."""

import logging
import threading
from concurrent.futures import Future
from typing import Any

from . import sentry

LOGGER = logging.getLogger("tpool")
# Errors that the standard pool also logs go to its logger, with the same messages.
STANDARD_LOGGER = logging.getLogger("concurrent.futures")


def log_error(doing: str, culprit: object, error: BaseException) -> None:
    LOGGER.error("exception while %s %r", doing, culprit, exc_info=exc_info(error))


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
