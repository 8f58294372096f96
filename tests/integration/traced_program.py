"""Two users share one worker under a tracing library. Prints whom each task was traced to.

python traced_program.py LIBRARY MOMENT

It has a process to itself, because the libraries' patches cannot all be undone.
"""

import asyncio
import contextlib
import json
import logging
import queue
import sys
import threading


class Sentry:
    def __init__(self):
        import sentry_sdk
        from sentry_sdk.integrations.threading import ThreadingIntegration

        self.events = events = {}

        class InMemory(sentry_sdk.Transport):
            def capture_envelope(self, envelope):
                if event := envelope.get_event():
                    events[event["event_id"]] = event

        self.sdk = sentry_sdk
        sentry_sdk.init(
            dsn="",  # not None, which would read one from the environment
            transport=InMemory(),
            default_integrations=False,
            integrations=[ThreadingIntegration()],
        )

    @contextlib.contextmanager
    def serving(self, user):
        with self.sdk.isolation_scope() as scope:
            scope.set_tag("user", user)
            yield

    def traced_user(self, _=None):
        return self.events[self.sdk.capture_message("task")].get("tags", {}).get("user")


class OpenTelemetry:
    def __init__(self):
        from opentelemetry.instrumentation.threading import ThreadingInstrumentor
        from opentelemetry.sdk.trace import TracerProvider

        ThreadingInstrumentor().instrument()
        self.tracer = TracerProvider().get_tracer(__name__)  # with no exporter
        self.users = {}

    @contextlib.contextmanager
    def serving(self, user):
        with self.tracer.start_as_current_span("request") as span:
            self.users[span.context.span_id] = user
            yield

    def traced_user(self, _=None):
        with self.tracer.start_as_current_span("task") as span:
            return span.parent and self.users[span.parent.span_id]


def through_execute(pool, task):
    results = []
    pool.execute(lambda: results.append(task()))
    pool.submit(int).result()  # the one worker runs this afterwards
    return results[0]


async def through_run(pool, task):
    return await pool.run(task)


def through_repeats(schedule, task):
    results = queue.SimpleQueue()
    future = schedule(0, 0.001, lambda: results.put(task()))
    _, second = results.get(), results.get()
    future.cancel()
    return second


ROUTES = {
    "submit": lambda pool, task: pool.submit(task).result(),
    "map": lambda pool, task: list(pool.map(task, range(3))).pop(),
    "map with a buffer": lambda pool, task: list(pool.map(task, range(3), buffersize=1)).pop(),
    "map_unordered": lambda pool, task: list(pool.map_unordered(task, range(3))).pop(),
    "execute": through_execute,
    "run": lambda pool, task: asyncio.run(through_run(pool, task)),
    "invoke_all": lambda pool, task: pool.invoke_all([task])[0].result(),
    "invoke_any": lambda pool, task: pool.invoke_any([task]),
    "options": lambda pool, task: pool.options().submit(task).result(),
}
TIMED_ROUTES = {
    "options with a delay": lambda pool, task: pool.options(delay=0.001).submit(task).result(),
    "schedule": lambda pool, task: pool.schedule(0.001, task).result(),
    "fixed rate": lambda pool, task: through_repeats(pool.schedule_at_fixed_rate, task),
    "fixed delay": lambda pool, task: through_repeats(pool.schedule_with_fixed_delay, task),
}


def trace(library, pool, route):
    users = []
    for context in (library.serving("first"), library.serving("second"), contextlib.nullcontext()):
        with context:
            users.append(route(pool, library.traced_user))
    return users


def is_not_about_missed_runs(record):
    """On a busy machine a run takes longer than its period."""
    return "others were missed" not in record.getMessage()


def main(library_name, moment):
    patch = {"sentry": Sentry, "opentelemetry": OpenTelemetry}[library_name]
    library = patch() if moment == "before import" else None
    import tpool

    logging.getLogger("tpool").addFilter(is_not_about_missed_runs)

    # Context propagation would carry the scope by itself, and hide a patch that is bypassed.
    plain = tpool.Executor(1, propagate_context=False)
    timed = tpool.ScheduledExecutor(1, propagate_context=False, thread_factory=threading.Thread)
    if moment == "after use":
        for pool in (plain, timed):
            pool.submit(int).result()
    library = library or patch()
    users = {name: trace(library, plain, route) for name, route in ROUTES.items()}
    users |= {name: trace(library, timed, route) for name, route in TIMED_ROUTES.items()}
    assert type(plain.submit(int)) is tpool.Future
    print(json.dumps(users))


if __name__ == "__main__":
    main(*sys.argv[1:])
