/* The module tpool._core. */
#include "module.h"

#include "blocking.h"
#include "options.h"
#include "seconds.h"
#include "wait.h"

static PyModuleDef module_def;

ModuleState *state_of(void *instance)
{
    return PyModule_GetState(PyType_GetModuleByDef(Py_TYPE(instance), &module_def));
}

void set_once(_Atomic(PyObject *) *field, PyObject *value)
{
    PyObject *unset = NULL;
    if (!atomic_compare_exchange_strong(field, &unset, Py_NewRef(value))) {
        Py_DECREF(value);
    }
}

void clear_and_free(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    type->tp_clear(self);
    type->tp_free(self);
    Py_DECREF(type);
}

void finalize_and_free(PyObject *self)
{
    if (PyObject_CallFinalizerFromDealloc(self) == 0) {
        /* These can form long chains. One that is put off comes back here already finalized. */
        PyObject_GC_UnTrack(self);
        Py_TRASHCAN_BEGIN(self, finalize_and_free)
        clear_and_free(self);
        Py_TRASHCAN_END
    }
}

static int bind_one(PyObject **field, PyObject *namespace, const char *name)
{
    PyObject *value =
        *field == Py_None ? PyObject_GetAttrString(namespace, name) : Py_NewRef(*field);
    if (value) {
        Py_SETREF(*field, value);
    }
    return value ? 0 : -1;
}

static PyObject *module_bind(PyObject *module, PyObject *namespace)
{
    ModuleState *state = PyModule_GetState(module);
#define BIND(name) bind_one(&state->py.name, namespace, #name) < 0 ||
    return EACH_BOUND(BIND)
    false ? NULL : Py_NewRef(Py_None);
}

static PyObject *module_trust_submit(PyObject *module, PyObject *function)
{
    ModuleState *state = PyModule_GetState(module);
    if (!PyFunction_Check(function)) {
        return PyErr_Format(PyExc_TypeError, "expected a function, not %R", function);
    }
    set_once(&state->standard_code, PyFunction_GET_CODE(function));
    set_once(&state->standard_submit, function);
    Py_RETURN_NONE;
}

static PyObject *module_set_main_thread(PyObject *module, PyObject *ident)
{
    unsigned long thread = PyLong_AsUnsignedLong(ident);
    if (PyErr_Occurred()) {
        return NULL;
    }
    ((ModuleState *)PyModule_GetState(module))->main_thread = thread;
    Py_RETURN_NONE;
}

static PyMethodDef module_functions[] = {
    {"bind", module_bind, METH_O,
     "bind($module, namespace, /)\n--\n\nTake the classes and helpers that are written in Python."},
    {"trust_submit", module_trust_submit, METH_O,
     "trust_submit($module, function, /)\n--\n\nRemember the standard, unpatched submit."},
    {"set_main_thread", module_set_main_thread, METH_O,
     "set_main_thread($module, ident, /)\n--\n\nName the thread that handles signals."},
    {0},
};

static int add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type)
{
    const ModuleState *state = PyModule_GetState(module);
    PyObject *base = spec == &scheduler_spec ? (PyObject *)state->submitter_type : NULL;
    *type = (PyTypeObject *)PyType_FromModuleAndSpec(module, spec, base);
    return *type ? PyModule_AddType(module, *type) : -1;
}

static int module_exec(PyObject *module)
{
    ModuleState *state = PyModule_GetState(module);
    runtime_init(&state->runtime);
#define UNBOUND(name) state->py.name = Py_NewRef(Py_None);
    EACH_BOUND(UNBOUND)
#define ADD_TYPE(name) add_type(module, &name##_spec, &state->name##_type) < 0 ||
#define INTERN(name) !(state->str.name = PyUnicode_InternFromString(#name)) ||
    bool failed = EACH_TYPE(ADD_TYPE)
    EACH_NAME(INTERN)
    false || PyModule_AddFunctions(module, blocking_functions) < 0 ||
        PyModule_AddFunctions(module, options_functions) < 0 ||
        PyModule_AddFunctions(module, seconds_functions) < 0 ||
        PyModule_AddFunctions(module, wait_functions) < 0 ||
        PyModule_AddIntConstant(module, "MAX_WORKERS", TP_MAX_WORKERS) < 0;
    return failed ? -1 : 0;
}

static int module_traverse(PyObject *module, visitproc visit, void *arg)
{
    ModuleState *state = PyModule_GetState(module);
#define VISIT_TYPE(name) Py_VISIT(state->name##_type);
#define VISIT_BOUND(name) Py_VISIT(state->py.name);
    EACH_TYPE(VISIT_TYPE)
    EACH_BOUND(VISIT_BOUND)
    Py_VISIT(atomic_load(&state->standard_submit));
    Py_VISIT(atomic_load(&state->asyncio));
    return 0;
}

/* There is no m_clear: the state stays whole for as long as anything can reach it, and the types
 * and dictionaries on its cycles break them. */
static void module_free(void *module)
{
    ModuleState *state = PyModule_GetState(module);
#define FREE_TYPE(name) Py_XDECREF(state->name##_type);
#define FREE_BOUND(name) Py_XDECREF(state->py.name);
#define FREE_NAME(name) Py_XDECREF(state->str.name);
    EACH_TYPE(FREE_TYPE)
    EACH_BOUND(FREE_BOUND)
    EACH_NAME(FREE_NAME)
    Py_XDECREF(atomic_load(&state->standard_submit));
    Py_XDECREF(atomic_load(&state->standard_code));
    Py_XDECREF(atomic_load(&state->asyncio));
}

static PyModuleDef_Slot module_slots[] = {{Py_mod_exec, module_exec}, CONCURRENCY_SLOTS{0}};

static PyModuleDef module_def = {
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
