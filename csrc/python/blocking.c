#include "blocking.h"

#include "errors.h"
#include "seconds.h"

/* A signal usually ends the main thread's sleep at once. But it can also come just before the
 * sleep, or go to another thread, and a condition variable sleeps through it. */
#define SIGNAL_POLL (50 * TP_MILLISECOND)

/* Steps are skipped only while they are quick, so slow ones hold nobody up for long. */
#define QUICK_STRIDE (100 * TP_MICROSECOND)
enum { MAX_STRIDE = 63 };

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
    const ModuleState *state = TP_CONTAINER(runtime, ModuleState, runtime);
    if (deadline == TP_FOREVER && Py_IsFinalizing()) {
        PyErr_SetString(PyExc_RuntimeError,
                        "cannot wait for other threads at interpreter shutdown");
        return -1;
    }
    bool handles_signals = PyThread_get_thread_ident() == state->main_thread;
    return handles_signals ? tp_earlier(deadline, tp_now() + SIGNAL_POLL) : deadline;
}

static bool check_signals(void)
{
    return !PyErr_Occurred() && PyErr_CheckSignals() == 0;
}

void runtime_init(tp_runtime *runtime)
{
    *runtime = (tp_runtime){
        .suspend = suspend,
        .resume = resume,
        .limit_wait = limit_wait,
        .check_signals = check_signals,
        .has_global_lock = HAS_GIL,
    };
}

int pacer_breathe(Pacer *pacer, ModuleState *state)
{
    tp_time now = tp_now();
    bool quick = now - pacer->last < QUICK_STRIDE;
    pacer->stride = quick ? Py_MIN((2 * pacer->stride) + 1, MAX_STRIDE) : 0;
    pacer->skips_left = pacer->stride;
    pacer->last = now;
    PyObject *none = PyObject_CallNoArgs(state->py.breathe);
    Py_XDECREF(none);
    return none ? 0 : -1;
}

static PyObject *module_sleep(PyObject *module, PyObject *seconds)
{
    ModuleState *state = PyModule_GetState(module);
    tp_time span;
    if (parse_duration(state, seconds, "seconds", &span) < 0) {
        return NULL;
    }
    tp_status status = tp_pause(&state->runtime, tp_from_now(span));
    return status == TP_OK ? Py_NewRef(Py_None) : raise_status(state, status);
}

static PyObject *module_interrupted(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    return PyBool_FromLong(tp_interrupted());
}

PyMethodDef blocking_functions[] = {
    {"sleep", module_sleep, METH_O,
     "sleep($module, seconds, /)\n--\n\n"
     "Sleep as time.sleep() does, but raise Interrupted once the calling task is interrupted."},
    {"interrupted", module_interrupted, METH_NOARGS,
     "interrupted($module, /)\n--\n\n"
     "Return whether the calling task has been asked to stop. Outside a task: False."},
    {0},
};
