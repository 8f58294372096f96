"""Sending the exception of an execute() task to Sentry.

Sentry sees a thread's exception by wrapping Thread.run, and not through threading.excepthook. A
worker survives its task's exception, so that wrapper never sees it.
"""

import contextlib
import inspect
import sys
import traceback
from typing import Any

_INTEGRATION = "sentry_sdk.integrations.threading"


def capture_uncaught(error: BaseException) -> None:
    """Do what Sentry's threading integration does, if the program has enabled it."""
    integration = sys.modules.get(_INTEGRATION)
    if integration is None or not isinstance(error, Exception):
        return
    sdk = sys.modules["sentry_sdk"]
    if not hasattr(sdk, "get_client"):  # version 1
        return
    if sdk.get_client().get_integration(integration.ThreadingIntegration) is None:
        return
    event, hint = _event_for(error, sdk)
    with contextlib.ExitStack() as stack:
        if scopes := _scopes_of_task(error, sdk.Scope):
            stack.enter_context(sdk.scope.use_isolation_scope(scopes[0]))
            stack.enter_context(sdk.scope.use_scope(scopes[1]))
        sdk.capture_event(event, hint=hint)


def _event_for(error: Exception, sdk: Any) -> Any:
    make_event = sdk.utils.event_from_exception
    arguments = {"mechanism": {"type": "threading", "handled": False}}
    # Versions that take the options need them, for example to leave local variables out.
    if "client_options" in inspect.signature(make_event).parameters:
        arguments["client_options"] = sdk.get_client().options
    return make_event((type(error), error, error.__traceback__), **arguments)


def _scopes_of_task(error: BaseException, scope_class: type) -> list[Any]:
    """Return the isolation scope and current scope that the task ran in, if they can be found.

    They hold its user and tags. Sentry's wrapper has left them by now, but its frame has them.
    """
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__") == _INTEGRATION:
            scopes = [frame.f_locals.get(name) for name in ("isolation_scope", "current_scope")]
            if all(isinstance(scope, scope_class) for scope in scopes):
                return scopes
    return []
