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
