"""Under Sentry and OpenTelemetry, each task is traced to its own submitter and to no other."""

import json

import pytest
import traced_program
from support import assert_exits_cleanly

PACKAGES = {"sentry": "sentry_sdk", "opentelemetry": "opentelemetry.instrumentation.threading"}


@pytest.mark.parametrize("moment", ["before import", "after import", "after use"])
@pytest.mark.parametrize("library", PACKAGES)
def test_each_task_sees_its_own_submitters_scope(library, moment):
    pytest.importorskip(PACKAGES[library])
    output = assert_exits_cleanly(f"""
        import runpy
        runpy.run_path({traced_program.__file__!r})["main"]({library!r}, {moment!r})
    """)
    routes = traced_program.ROUTES | traced_program.TIMED_ROUTES
    assert json.loads(output) == {route: ["first", "second", None] for route in routes}


@pytest.mark.parametrize("is_enabled", [True, False])
def test_sentry_sees_executes_exception_as_it_sees_a_threads(is_enabled):
    pytest.importorskip("sentry_sdk")
    output = assert_exits_cleanly(f"""
        import json, threading, sentry_sdk, tpool
        from sentry_sdk.integrations.threading import ThreadingIntegration
        events, hooked = [], []
        class Memory(sentry_sdk.Transport):
            def capture_envelope(self, envelope):
                if event := envelope.get_event():
                    events.append([event["exception"]["values"][0]["mechanism"], event["tags"]])
        sentry_sdk.init(
            dsn="",
            transport=Memory(),
            default_integrations=False,
            integrations=[ThreadingIntegration()] * {is_enabled},
        )
        def fail(error):
            sentry_sdk.set_tag("inside", "task")
            raise error
        threading.excepthook = hooked.append
        sentry_sdk.set_tag("outside", "submitter")
        for error in (ValueError, SystemExit):
            thread = threading.Thread(target=fail, args=[error])
            thread.start()
            thread.join()
            with tpool.Executor(1) as pool:
                pool.execute(fail, error)
        print(json.dumps([events, len(hooked)]))
    """)
    events, hooked = json.loads(output)
    assert (len(events), hooked) == (2 * is_enabled, 4)
    assert events[:1] == events[1:]
