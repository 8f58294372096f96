/* The state of tpool._core, one for each interpreter. */
#ifndef TPOOL_MODULE_H
#define TPOOL_MODULE_H

#include "compat.h"

#include "../core/gather.h"
#include "../core/pool.h"

// clang-format off
#define EACH_TYPE(X) \
    X(as_completed) X(batch) X(engine) X(future) X(map) X(submitter) X(scheduler) X(task) \
    X(ticket) X(waiter)

/* What the package passes to bind(), in tpool/_binding.py. Each is None until then. */
#define EACH_BOUND(X) \
    X(BrokenThreadPool) X(CancelledError) X(Condition) X(DoneAndNotDoneFutures) X(Future) \
    X(Interrupted) X(InvalidStateError) X(RejectedError) X(ScheduledFuture) X(View) \
    X(as_exception) X(breathe) X(load_asyncio) X(follow) X(foreign_standing) X(is_from_signal) X(installed_handlers) X(is_green) \
    X(log_callback_error) X(log_error) X(patched_submit) X(raise_unexpected_state) \
    X(report_failure) X(report_uncaught) X(require_real_threads) X(standard_as_completed) \
    X(standard_executor) X(standard_wait) X(timedelta) X(unwatch_foreign) X(watch_foreign)

#define EACH_NAME(X) \
    X(CANCELLED) X(CANCELLED_AND_NOTIFIED) X(FINISHED) X(PENDING) X(RUNNING) X(_tpool_reject) \
    X(acquire) X(add_cancelled) X(add_done_callback) X(add_exception) X(add_result) X(call_soon) \
    X(call_soon_threadsafe) X(cancel) X(delay) X(done) X(finalize) X(front) X(initialize) \
    X(notify_all) X(priority) X(release) X(_source) X(_copy_outcome) X(result) X(_deliver) X(start) \
    X(hold) X(submit) X(terminated) X(warn)
// clang-format on

#define TYPE_FIELD(name) PyTypeObject *name##_type;
#define OBJECT_FIELD(name) PyObject *name;

typedef struct {
    EACH_TYPE(TYPE_FIELD)
    struct {
        EACH_BOUND(OBJECT_FIELD)
    } py;
    struct {
        EACH_NAME(OBJECT_FIELD)
    } str;

    /* Each is set at most once, with set_once. */
    _Atomic(PyObject *) standard_submit, standard_code;
    _Atomic(PyObject *) asyncio; /* what load_asyncio has returned */

    atomic_uint standard_version; /* of the standard executor, when it last had `standard_submit` */
    atomic_ulong main_thread;     /* the one that handles signals */
    tp_runtime runtime;
} ModuleState;

#define DECLARE_SPEC(name) extern PyType_Spec name##_spec;
EACH_TYPE(DECLARE_SPEC)

/* For an instance of one of this module's types, or of a subclass. */
ModuleState *state_of(void *instance);

void set_once(_Atomic(PyObject *) *field, PyObject *value);

/* The tp_dealloc of every type here that has a tp_clear and nothing else to do. */
void clear_and_free(PyObject *self);
/* The same for types that have a tp_finalize too. */
void finalize_and_free(PyObject *self);

/* Between fields that different threads write at the same time, which under the GIL none do. */
#define CACHE_LINE_GAP(name) char name[HAS_GIL ? 1 : TP_CACHE_LINE]

#define METHOD(function) ((PyCFunction)(void (*)(void))(function))
#define FAST (METH_FASTCALL | METH_KEYWORDS)
#define BASE_TYPE_FLAGS \
    (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_BASETYPE)
#define PRIVATE_TYPE_FLAGS \
    (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_IMMUTABLETYPE | \
     Py_TPFLAGS_DISALLOW_INSTANTIATION)

#endif
