#include "wait.h"

#include "errors.h"
#include "future.h"
#include "seconds.h"

typedef enum { ALL_COMPLETED, FIRST_COMPLETED, FIRST_EXCEPTION } Until;

int needs_standard_wait(ModuleState *state, PyObject *futures)
{
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(futures); i++) {
        if (!future_check(state, PyList_GET_ITEM(futures, i))) {
            PyObject *is_green = PyObject_CallNoArgs(state->py.is_green);
            Py_XDECREF(is_green);
            return is_green ? is_green == Py_True : -1;
        }
    }
    return 0;
}

static int parse_until(PyObject *value, Until *until)
{
    static const char *const names[] = {"ALL_COMPLETED", "FIRST_COMPLETED", "FIRST_EXCEPTION"};
    for (*until = ALL_COMPLETED; *until <= FIRST_EXCEPTION; ++*until) {
        if (!value ||
            (PyUnicode_Check(value) && !PyUnicode_CompareWithASCIIString(value, names[*until]))) {
            return 0;
        }
    }
    PyErr_Format(PyExc_ValueError, "Invalid return condition: %R", value);
    return -1;
}

typedef enum { UNKNOWN = -1, NOT_DONE, DONE, DONE_FAILED } Standing;

static Standing standing_of(ModuleState *state, PyObject *object)
{
    if (!future_check(state, object)) {
        PyObject *answer = PyObject_CallOneArg(state->py.foreign_standing, object);
        Standing standing = answer ? (Standing)PyLong_AsLong(answer) : UNKNOWN;
        Py_XDECREF(answer);
        return standing;
    }
    Future *future = (Future *)object;
    if (future_phase(future) <= CANCELLED) {
        return NOT_DONE;
    }
    return future->failed ? DONE_FAILED : DONE;
}

static bool ends_wait(Standing standing, Until until)
{
    return standing == UNKNOWN || (until == FIRST_COMPLETED && standing != NOT_DONE) ||
           (until == FIRST_EXCEPTION && standing == DONE_FAILED);
}

static bool is_satisfied(Waiter *waiter, Py_ssize_t more_expected)
{
    ObjectLock lock;
    lock_object(&lock, waiter);
    waiter->remaining += more_expected;
    bool satisfied = waiter->remaining <= 0 || (waiter->saw_failure && waiter->stops_on_failure);
    unlock_object(&lock);
    return satisfied;
}

/* Returns how many notifications to wait for, and in `seen` how far it got. */
static Py_ssize_t watch_all(Waiter *waiter, Until until, Py_ssize_t *seen)
{
    Py_ssize_t watching = 0;
    for (*seen = 0; *seen < PyList_GET_SIZE(waiter->watched);) {
        PyObject *future = PyList_GET_ITEM(waiter->watched, (*seen)++);
        int result = waiter_watch(waiter, future);
        if (result < 0 || (result == 0 && ends_wait(standing_of(waiter->state, future), until))) {
            return 0;
        }
        watching += result;
    }
    return until == FIRST_COMPLETED ? Py_MIN(watching, 1) : watching;
}

/* `futures` is a list, and a future that stands in it twice is watched, and tells us, twice. */
static int block_on(ModuleState *state, PyObject *futures, Until until, tp_time deadline)
{
    Waiter *waiter = waiter_new(state);
    if (!waiter) {
        return -1;
    }
    waiter->watched = Py_NewRef(futures);
    waiter->stops_on_failure = until == FIRST_EXCEPTION;
    Py_ssize_t seen;
    Py_ssize_t expected = watch_all(waiter, until, &seen);
    tp_status status = TP_OK;
    for (; status == TP_OK && !is_satisfied(waiter, expected); expected = 0) {
        status = waiter_block(waiter, deadline);
    }
    if (status != TP_OK && status != TP_TIMEOUT) {
        raise_status(state, status);
    }
    while (seen > 0) {
        waiter_unwatch(waiter, PyList_GET_ITEM(futures, --seen));
    }
    Py_DECREF(waiter);
    return PyErr_Occurred() ? -1 : 0;
}

static PyObject *partition(ModuleState *state, PyObject *futures)
{
    PyObject *done = PySet_New(NULL);
    PyObject *not_done = done ? PySet_New(NULL) : NULL;
    bool ok = not_done != NULL;
    for (Py_ssize_t i = 0; ok && i < PyList_GET_SIZE(futures); i++) {
        PyObject *future = PyList_GET_ITEM(futures, i);
        Standing standing = standing_of(state, future);
        ok = standing != UNKNOWN && PySet_Add(standing == NOT_DONE ? not_done : done, future) == 0;
    }
    /* One that stands twice in the list may have finished in between. */
    PyObject *rest = ok ? PyNumber_Subtract(not_done, done) : NULL;
    PyObject *pair =
        rest ? PyObject_CallFunctionObjArgs(state->py.DoneAndNotDoneFutures, done, rest, NULL)
             : NULL;
    Py_XDECREF(done);
    Py_XDECREF(not_done);
    Py_XDECREF(rest);
    return pair;
}

static PyObject *module_wait(PyObject *module, PyObject *args, PyObject *kwargs)
{
    static char *names[] = {"fs", "timeout", "return_when", NULL};
    ModuleState *state = PyModule_GetState(module);
    PyObject *fs, *timeout = Py_None, *return_when = NULL;
    Until until;
    tp_time deadline;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O|OO:wait", names, &fs, &timeout,
                                     &return_when) ||
        parse_until(return_when, &until) < 0) {
        return NULL;
    }
    PyObject *futures = PySequence_List(fs);
    int is_standard = futures ? needs_standard_wait(state, futures) : -1;
    PyObject *result = NULL;
    if (is_standard > 0) {
        result = PyObject_CallFunctionObjArgs(state->py.standard_wait, futures, timeout,
                                              return_when, NULL);
    } else if (is_standard == 0 && parse_deadline(state, timeout, &deadline) == 0 &&
               block_on(state, futures, until, deadline) == 0) {
        result = partition(state, futures);
    }
    Py_XDECREF(futures);
    return result;
}

PyMethodDef wait_functions[] = {
    {"wait", METHOD(module_wait), METH_VARARGS | METH_KEYWORDS,
     "wait($module, /, fs, timeout=None, return_when='ALL_COMPLETED')\n--\n\n"
     "Wait for futures of any kind, and return the sets (done, not_done).\n\n"
     "`return_when` is ALL_COMPLETED, FIRST_COMPLETED or FIRST_EXCEPTION."},
    {"as_completed", METHOD(module_as_completed), METH_VARARGS | METH_KEYWORDS,
     "as_completed($module, /, fs, timeout=None)\n--\n\n"
     "Return an iterator that yields each of the futures, of any kind, once it is done.\n\n"
     "It raises TimeoutError if some are unfinished after `timeout` seconds."},
    {0},
};
