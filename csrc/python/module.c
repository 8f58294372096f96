/* The module tpool._core. */
#include "python/host.h"
#include "python/inspect/inspect.h"
#include "python/pool/pool.h"
#include "python/support/runtime.h"
#include "python/support/times.h"

/* ---- Functions ---- */

/* Only the first value counts, so other threads can borrow it. */
static void bind_one(_Atomic(PyObject *) *field, PyObject *value)
{
    PyObject *unbound = Py_None;
    if (value) {
        Py_INCREF(value);
        Py_DECREF(atomic_compare_exchange_strong(field, &unbound, value) ? Py_None : value);
    }
}

static PyObject *module_bind(PyObject *module, PyObject *values)
{
    ModuleState *state = PyModule_GetState(module);
    PyObject *key, *value;
    for (Py_ssize_t position = 0; PyDict_Next(values, &position, &key, &value);) {
#define BIND(name) \
    bind_one(&state->py.name, PyUnicode_CompareWithASCIIString(key, #name) ? NULL : value);
        EACH_BOUND(BIND)
    }
    Py_RETURN_NONE;
}

static PyObject *module_set_main_thread(PyObject *module, PyObject *ident)
{
    ((ModuleState *)PyModule_GetState(module))->main_thread = PyLong_AsUnsignedLong(ident);
    return none_unless_error();
}

static PyObject *module_sleep(PyObject *module, PyObject *seconds)
{
    ModuleState *state = PyModule_GetState(module);
    tp_time span = parse_span(state, seconds, "seconds", false);
    tp_status status = span < 0 ? TP_HOST_ERROR : tp_sleep(&state->runtime, tp_from_now(span));
    return status == TP_OK ? Py_NewRef(Py_None) : raise_status(state, status);
}

static PyObject *module_interrupted(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    return PyBool_FromLong(tp_interrupted());
}

static PyObject *module_call_shielded(PyObject *Py_UNUSED(module), PyObject *function)
{
    tp_shield(true);
    PyObject *result = PyObject_CallNoArgs(function);
    tp_shield(false);
    return result;
}

static PyObject *module_set_shield(PyObject *Py_UNUSED(module), PyObject *is_raised)
{
    tp_shield(is_raised == Py_True);
    Py_RETURN_NONE;
}

/* A worker's task may have entered another interpreter, which must not get this one's objects. */
static PyObject *module_current_task(PyObject *module, PyObject *Py_UNUSED(ignored))
{
    const tp_worker *worker = tp_current_worker();
    tp_task *task = worker ? tp_worker_task(worker) : NULL;
    const Worker *self = task ? tp_worker_data(worker) : NULL;
    if (!self || self->pool->module != module) {
        Py_RETURN_NONE;
    }
    return task->kind == TP_BATCH
               ? Py_BuildValue("O(kn)", self->pool, PyThread_get_thread_ident(), self->items)
               : PyTuple_Pack(2, self->pool, future_of(task));
}

static PyMethodDef module_functions[] = {
    {"sleep", module_sleep, METH_O,
     "sleep($module, seconds, /)\n--\n\n"
     "Sleep as time.sleep() does, but raise Interrupted once the calling task is interrupted."},
    {"interrupted", module_interrupted, METH_NOARGS,
     "interrupted($module, /)\n--\n\n"
     "Return whether the calling task has been asked to stop. Outside a task: False."},
    /* tpool/_core.pyi describes these. */
    {"abandoned_threads", module_abandoned_threads, METH_VARARGS, NULL},
    {"bind", module_bind, METH_O, NULL},
    {"call_shielded", module_call_shielded, METH_O, NULL},
    {"current_task", module_current_task, METH_NOARGS, NULL},
    {"set_main_thread", module_set_main_thread, METH_O, NULL},
    {"set_shield", module_set_shield, METH_O, NULL},
    {"start_trace", module_start_trace, METH_VARARGS, NULL},
    {"stop_trace", module_stop_trace, METH_VARARGS, NULL},
    {"survey", module_survey, METH_VARARGS, NULL},
    {"waiting_tasks", module_waiting_tasks, METH_VARARGS, NULL},
    {0},
};

/* ---- Setting it up ---- */

#define OR_FAIL(call) \
    if ((call) < 0) { \
        return -1; \
    }

static int add_type(PyObject *module, PyType_Spec *spec, PyTypeObject *base, PyTypeObject **type)
{
    *type = (PyTypeObject *)PyType_FromModuleAndSpec(module, spec, (PyObject *)base);
    return *type ? PyModule_AddType(module, *type) : -1;
}

/* The core's enums come as their names, in order and separated by spaces. */
static int add_constants(PyObject *module)
{
#define NAME_OF(name, ...) #name " "
    OR_FAIL(PyModule_AddStringConstant(module, "QUEUE_KINDS", TP_EACH_QUEUE_KIND(NAME_OF)))
    OR_FAIL(PyModule_AddStringConstant(module, "POLICIES", TP_EACH_POLICY(NAME_OF)))
    OR_FAIL(PyModule_AddStringConstant(module, "STATES", TP_EACH_STATE(NAME_OF)))
    OR_FAIL(PyModule_AddStringConstant(module, "ROLES", TP_EACH_ROLE(NAME_OF)))
    OR_FAIL(PyModule_AddStringConstant(module, "EVENT_KINDS", TP_EACH_EVENT_KIND(NAME_OF)))
    OR_FAIL(PyModule_AddIntConstant(module, "MAX_WORKERS", TP_MAX_WORKERS))
    return PyModule_AddIntConstant(module, "UNBOUNDED", TP_UNBOUNDED);
}

static int module_exec(PyObject *module)
{
    ModuleState *state = PyModule_GetState(module);
    state->runtime = python_runtime;
    state->host = &python_host;
#define UNBOUND(name) state->py.name = Py_NewRef(Py_None);
#define INTERN(name) OR_FAIL((state->str.name = PyUnicode_InternFromString(#name)) ? 0 : -1)
#define ADD_TYPE(name, base) OR_FAIL(add_type(module, &name##_spec, base, &state->name##_type))
    EACH_BOUND(UNBOUND)
    EACH_NAME(INTERN)
    EACH_TYPE(ADD_TYPE)
    return add_constants(module);
}

static int module_traverse(PyObject *module, visitproc visit, void *arg)
{
    ModuleState *state = PyModule_GetState(module);
#define VISIT_TYPE(name, base) Py_VISIT(state->name##_type);
#define VISIT_BOUND(name) Py_VISIT(state->py.name);
    EACH_TYPE(VISIT_TYPE)
    EACH_BOUND(VISIT_BOUND)
    return 0;
}

/* There is no m_clear: the state stays whole for as long as anything can reach it, and the types
 * and dictionaries on its cycles break them. */
static void module_free(void *module)
{
    ModuleState *state = PyModule_GetState(module);
#define FREE_TYPE(name, base) Py_XDECREF(state->name##_type);
#define FREE_BOUND(name) Py_XDECREF(state->py.name);
#define FREE_NAME(name) Py_XDECREF(state->str.name);
    EACH_TYPE(FREE_TYPE)
    EACH_BOUND(FREE_BOUND)
    EACH_NAME(FREE_NAME)
}

static PyModuleDef_Slot module_slots[] = {{Py_mod_exec, module_exec}, CONCURRENCY_SLOTS{0}};

PyModuleDef module_def = {
    PyModuleDef_HEAD_INIT,
    .m_name = "tpool._core",
    .m_doc = "The C half of tpool. Everything public is exported by the tpool package.",
    .m_size = sizeof(ModuleState),
    .m_methods = module_functions,
    .m_slots = module_slots,
    .m_traverse = module_traverse,
    .m_free = module_free,
};

PyMODINIT_FUNC PyInit__core(void) /* NOLINT(misc-use-internal-linkage) */
{
    return PyModuleDef_Init(&module_def);
}
