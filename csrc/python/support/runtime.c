#include "python/support/runtime.h"

/* A signal usually ends the main thread's sleep at once. But it can also come just before the
 * sleep, or go to another thread, and a condition variable sleeps through it. */
#define SIGNAL_POLL (50 * TP_MILLISECOND)

static void *suspend(void)
{
    return PyEval_SaveThread();
}

static void resume(void *thread_state)
{
    PyEval_RestoreThread(thread_state);
}

static tp_time limit_wait(tp_runtime *runtime, tp_time deadline)
{
    if (deadline == TP_FOREVER && Py_IsFinalizing()) {
        PyErr_SetString(PyExc_RuntimeError,
                        "cannot wait for other threads at interpreter shutdown");
        return -1;
    }
    bool handles_signals = is_main_thread(TP_CONTAINER(runtime, ModuleState, runtime));
    return handles_signals ? tp_earlier(deadline, tp_coarse_now() + SIGNAL_POLL) : deadline;
}

static bool check_signals(void)
{
    return !PyErr_Occurred() && PyErr_CheckSignals() == 0;
}

const tp_runtime python_runtime = {
    .suspend = suspend,
    .resume = resume,
    .limit_wait = limit_wait,
    .check_signals = check_signals,
    .has_gil = HAS_GIL,
};

int yield_to_interpreter(ModuleState *state, tp_time *last)
{
    tp_time now = tp_coarse_now();
    if (now == *last) {
        return 0;
    }
    *last = now;
    PyObject *none = PyObject_CallNoArgs(state->py.do_nothing);
    Py_XDECREF(none);
    return none ? 0 : -1;
}
