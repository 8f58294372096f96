/* Starting and ending worker threads. tpool._crew makes the threads and calls the users' code. */
#include "worker.h"

#include "call.h"
#include "errors.h"

/* ---- The core's callbacks ---- */

static PyObject *ticket_new(Engine *engine, tp_ticket number)
{
    PyTypeObject *type = engine->state->ticket_type;
    Ticket *ticket = (Ticket *)type->tp_alloc(type, 0);
    if (ticket) {
        ticket->engine = (Engine *)Py_NewRef(engine);
        ticket->ticket = number;
        ticket->starter = PyThread_get_thread_ident();
    }
    return (PyObject *)ticket;
}

/* Returns None, or the exception that kept the thread from starting. Raises if interrupted. */
static PyObject *ask_crew_to_start(Engine *engine, tp_ticket number)
{
    PyObject *crew = engine_crew(engine);
    if (!crew || Py_IsFinalizing()) {
        Py_XDECREF(crew);
        return PyObject_CallFunction(PyExc_RuntimeError, "s",
                                     "can't start a new thread at interpreter shutdown");
    }
    Ticket *ticket = (Ticket *)ticket_new(engine, number);
    PyObject *answer = NULL;
    if (ticket) {
        answer = PyObject_CallMethodOneArg(crew, engine->state->str.start, (PyObject *)ticket);
        ticket->starter = 0;
        ticket->is_awaited = answer == Py_None;
        Py_DECREF(ticket);
    }
    Py_DECREF(crew);
    return answer;
}

tp_start_failure host_start_thread(void *context, tp_pool *Py_UNUSED(pool), tp_ticket ticket)
{
    PyObject *earlier = PyErr_GetRaisedException();
    tp_start_failure failure = {.error = ask_crew_to_start(context, ticket)};
    if (failure.error == Py_None) {
        Py_DECREF(Py_None);
        failure.error = NULL;
    } else if (!failure.error) {
        failure.transient = !PyErr_ExceptionMatches(PyExc_MemoryError) &&
                            !PyErr_ExceptionMatches(PyExc_RecursionError);
        failure.error = PyErr_GetRaisedException();
        if (failure.transient) {
            PyErr_SetRaisedException(Py_NewRef(failure.error));
        }
    }
    restore_error(earlier);
    return failure;
}

bool host_initialize(void *context, tp_worker *worker)
{
    Engine *engine = context;
    Ticket *ticket = tp_worker_data(worker);
    PyObject *crew = engine_crew(engine);
    ticket->context =
        PyObject_CallMethodOneArg(crew, engine->state->str.initialize, ticket->thread);
    if (!ticket->context) {
        log_error(engine->state, "starting", ticket->thread);
    }
    Py_DECREF(crew);
    bool is_ready = ticket->context && PyTuple_CheckExact(ticket->context);
    initializer_variables = is_ready ? ticket->context : NULL;
    return is_ready;
}

void host_finalize(void *context, tp_worker *worker, bool initialized)
{
    Engine *engine = context;
    Ticket *ticket = tp_worker_data(worker);
    PyObject *earlier = PyErr_GetRaisedException();
    PyObject *crew = engine_crew(engine);
    Py_XDECREF(PyObject_CallMethodObjArgs(
        crew, engine->state->str.finalize, ticket->thread, initialized ? Py_True : Py_False,
        tp_pool_state(engine->pool) == TP_RUNNING ? Py_True : Py_False, NULL));
    Py_DECREF(crew);
    initializer_variables = NULL;
    Py_CLEAR(ticket->context);
    restore_error(earlier);
    worker_log_stray_error(ticket);
}

/* ---- The ticket ---- */

static PyObject *ticket_call(PyObject *op, PyObject *Py_UNUSED(args), PyObject *Py_UNUSED(kwargs))
{
    Ticket *self = (Ticket *)op;
    if (self->starter == PyThread_get_thread_ident()) {
        return PyErr_Format(PyExc_RuntimeError,
                            "thread_factory must return an unstarted Thread, not call the target");
    }
    if (!exchange_byte(&self->armed, false)) {
        Py_RETURN_NONE; /* it has run already, or the pool did not start this thread */
    }
    /* Our own reference: at exit a daemon thread is left here, and the core still points to this.
     */
    Py_INCREF(self);
    tp_worker_main(self->engine->pool, self->ticket, self);
    worker_log_stray_error(self);
    Py_DECREF(self);
    Py_RETURN_NONE;
}

static PyObject *ticket_arm(PyObject *op, PyObject *thread)
{
    Ticket *self = (Ticket *)op;
    if (self->starter != PyThread_get_thread_ident() || self->thread) {
        return PyErr_Format(PyExc_RuntimeError, "only the pool arms a worker's target");
    }
    self->thread = Py_NewRef(thread);
    self->armed = true;
    Py_RETURN_NONE;
}

static PyObject *ticket_revoke(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Ticket *self = (Ticket *)op;
    if (exchange_byte(&self->armed, false)) {
        PyErr_SetString(PyExc_RuntimeError, "a worker's thread ended without calling its target");
        tp_pool_revoke(self->engine->pool, self->ticket, PyErr_GetRaisedException());
    }
    return unless_error(Py_NewRef(Py_None));
}

/* A thread that fails on its way to the target drops it. */
static void ticket_finalize(PyObject *op)
{
    if (((Ticket *)op)->is_awaited) {
        PyObject *earlier = PyErr_GetRaisedException();
        Py_XDECREF(ticket_revoke(op, NULL));
        end_finalizer(earlier);
    }
}

static int ticket_traverse(PyObject *op, visitproc visit, void *arg)
{
    Ticket *self = (Ticket *)op;
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->engine);
    Py_VISIT(self->thread);
    Py_VISIT(self->context);
    return 0;
}

static int ticket_clear(PyObject *op)
{
    Ticket *self = (Ticket *)op;
    self->armed = false;
    Py_CLEAR(self->engine);
    Py_CLEAR(self->thread);
    Py_CLEAR(self->context);
    return 0;
}

static PyMethodDef ticket_methods[] = {
    {"arm", ticket_arm, METH_O,
     "arm($self, thread, /)\n--\n\nAllow the thread, about to be started, to call this."},
    {"revoke", ticket_revoke, METH_NOARGS,
     "revoke($self, /)\n--\n\nGive the slot up, unless a worker has claimed it."},
    {0},
};

static PyType_Slot ticket_slots[] = {
    {Py_tp_doc, "The target of a worker thread."},
    {Py_tp_call, ticket_call},
    {Py_tp_methods, ticket_methods},
    {Py_tp_finalize, ticket_finalize},
    {Py_tp_traverse, ticket_traverse},
    {Py_tp_clear, ticket_clear},
    {Py_tp_dealloc, finalize_and_free},
    {0},
};

PyType_Spec ticket_spec = {
    .name = "tpool._core.Ticket",
    .basicsize = sizeof(Ticket),
    .flags = PRIVATE_TYPE_FLAGS,
    .slots = ticket_slots,
};
