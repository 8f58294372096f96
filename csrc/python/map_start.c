/* The two methods that start a map: their arguments, and how far ahead they read. */
#include "map.h"
#include "options.h"
#include "seconds.h"

enum { MIN_WINDOW = 64, WINDOW_PER_WORKER = 4, WINDOW_WITHOUT_MAXIMUM = 4096 };

typedef struct {
    PyObject *fn, *timeout, *chunksize, *buffersize, *return_exceptions;
} Arguments;

static int parse_window(PyObject *buffersize, size_t *window)
{
    if (!PyLong_Check(buffersize)) {
        PyErr_SetString(PyExc_TypeError, "buffersize must be an integer or None");
        return -1;
    }
    Py_ssize_t size = PyNumber_AsSsize_t(buffersize, NULL);
    if (size < 1) {
        PyErr_SetString(PyExc_ValueError, "buffersize must be None or > 0");
        return -1;
    }
    *window = (size_t)size;
    return 0;
}

static size_t ample_window(const tp_limits *limits)
{
    size_t workers = limits->max_workers;
    return workers == TP_MAX_WORKERS ? WINDOW_WITHOUT_MAXIMUM
                                     : Py_MAX(MIN_WINDOW, WINDOW_PER_WORKER * workers);
}

/* Never so large that, alone in the pool, it would have its own calls shed. */
static size_t default_window(Engine *engine)
{
    tp_limits limits = engine_limits(engine);
    size_t room = limits.capacity + (engine->queue == TP_DELAY ? 0 : limits.max_workers);
    bool sheds = limits.policy == TP_ABORT || limits.policy == TP_DISCARD ||
                 limits.policy == TP_DISCARD_OLDEST;
    return sheds ? Py_MIN(ample_window(&limits), room) : ample_window(&limits);
}

static int start(Map *self, Submitter *submitter, const Arguments *given, PyObject *iterables)
{
    Route route;
    bool is_buffered = given->buffersize && given->buffersize != Py_None;
    self->return_exceptions =
        given->return_exceptions ? parse_flag(given->return_exceptions, "return_exceptions") : 0;
    if (self->return_exceptions < 0 ||
        (is_buffered && parse_window(given->buffersize, &self->window) < 0) ||
        parse_deadline(self->state, given->timeout, &self->deadline) < 0 ||
        route_open(&route, submitter) < 0) {
        return -1;
    }
    terms_give_up_at(&route.terms, self->deadline);
    if (feed_open(&self->feed, &route, given->fn, iterables) < 0) {
        return -1;
    }
    if (self->window < default_window(route.executor->engine)) {
        self->feed.mode = ROW_BY_ROW; /* half of this window might not keep the workers busy */
    }
    return map_top_up(self, self->window);
}

static PyObject *map_new(Submitter *submitter, PyObject *args, const Arguments *given,
                         bool is_ordered)
{
    Engine *engine = submitter_engine(submitter);
    PyTypeObject *type = engine ? engine->state->map_type : NULL;
    Map *self = type ? (Map *)type->tp_alloc(type, 0) : NULL;
    if (!self) {
        return NULL;
    }
    self->state = engine->state;
    self->generation = tp_generation;
    self->workers = engine_limits(engine).max_workers;
    self->gatherer = TP_NEW_GATHERER;
    self->window = is_ordered ? PY_SSIZE_T_MAX : default_window(engine);
    PyObject *iterables = PyTuple_GetSlice(args, 1, PY_SSIZE_T_MAX);
    if (!iterables || (!is_ordered && !(self->unordered = waiter_new_collector(self->state))) ||
        start(self, submitter, given, iterables) < 0) {
        Py_CLEAR(self);
    }
    Py_XDECREF(iterables);
    return (PyObject *)self;
}

PyObject *submitter_map(PyObject *op, PyObject *args, PyObject *kwargs)
{
    static char *names[] = {"fn", "timeout", "chunksize", "buffersize", NULL};
    Arguments given = {0};
    PyObject *first = PyTuple_GetSlice(args, 0, 1);
    bool parsed =
        first && PyArg_ParseTupleAndKeywords(first, kwargs, "O|$OOO:map", names, &given.fn,
                                             &given.timeout, &given.chunksize, &given.buffersize);
    Py_XDECREF(first);
    return parsed ? map_new((Submitter *)op, args, &given, true) : NULL;
}

PyObject *submitter_map_unordered(PyObject *op, PyObject *args, PyObject *kwargs)
{
    static char *names[] = {"fn", "timeout", "buffersize", "return_exceptions", NULL};
    Arguments given = {0};
    PyObject *first = PyTuple_GetSlice(args, 0, 1);
    bool parsed = first && PyArg_ParseTupleAndKeywords(first, kwargs, "O|$OOO:map_unordered", names,
                                                       &given.fn, &given.timeout, &given.buffersize,
                                                       &given.return_exceptions);
    Py_XDECREF(first);
    return parsed ? map_new((Submitter *)op, args, &given, false) : NULL;
}
