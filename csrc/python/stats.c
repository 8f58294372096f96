/* An engine's snapshots, as plain tuples. */
#include "batch.h"
#include "engine.h"
#include "future.h"
#include "seconds.h"
#include "worker.h"

static PyObject *histogram_as_tuple(const tp_histogram *histogram)
{
    PyObject *buckets = PyTuple_New(TP_BUCKETS);
    unsigned long long count = 0;
    for (int i = 0; buckets && i < TP_BUCKETS; i++) {
        count += histogram->counts[i];
        PyObject *bucket = Py_BuildValue("dK", as_seconds(tp_bucket_bounds[i]), count);
        if (bucket) {
            PyTuple_SET_ITEM(buckets, i, bucket);
        } else {
            Py_CLEAR(buckets);
        }
    }
    return Py_BuildValue("KdN", count, histogram->total / (double)TP_SECOND, buckets);
}

static PyObject *counts_as_tuple(const tp_stats *s)
{
    const unsigned long long n[] = {
        s->workers,
        s->idle_workers,
        s->largest_workers,
        s->queued,
        s->running,
        s->blocked_submitters,
        s->submitted,
        s->outcomes[TP_SUCCEEDED],
        s->outcomes[TP_FAILED],
        s->outcomes[TP_SKIPPED],
        s->rejected,
    };
    return Py_BuildValue("KKKKKKKKKKK", n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7], n[8], n[9],
                         n[10]);
}

PyObject *engine_stats(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Engine *self = (Engine *)op;
    tp_stats stats;
    tp_pool_stats(self->pool, &stats);
    PyObject *counts = counts_as_tuple(&stats);
    if (!self->timings || !counts) {
        return Py_BuildValue("iN()", (int)stats.state, counts);
    }
    PyObject *waits = histogram_as_tuple(&stats.queue_wait);
    PyObject *runs = waits ? histogram_as_tuple(&stats.run_time) : NULL;
    return Py_BuildValue("iN(NN)", (int)stats.state, counts, waits, runs);
}

typedef struct {
    PyObject *thread;
    PyObject *task; /* a Future or a Batch */
    bool is_batch;
    tp_time started;
} Sighting;

typedef struct {
    Sighting *sightings;
    size_t count, room;
} Census;

/* Under the pool's lock, where a reference may be taken but not dropped. */
static void note_sighting(void *closure, void *ticket, tp_task *task, tp_time started)
{
    Census *census = closure;
    if (census->count < census->room) {
        bool is_batch = task->kind == TP_BATCH;
        PyObject *owner = is_batch ? (PyObject *)batch_of(task) : (PyObject *)future_of(task);
        census->sightings[census->count++] =
            (Sighting){Py_NewRef(((Ticket *)ticket)->thread), Py_NewRef(owner), is_batch, started};
    }
}

static int append_sighting(const Engine *engine, PyObject *list, const Sighting *sighting)
{
    PyObject *fn = sighting->is_batch ? Py_NewRef(((Batch *)sighting->task)->fn)
                                      : future_function((Future *)sighting->task);
    if (!fn) {
        return 0; /* it has returned since */
    }
    PyObject *row = engine->timings ? Py_BuildValue("ONd", sighting->thread, fn,
                                                    as_seconds(tp_now() - sighting->started))
                                    : Py_BuildValue("ONO", sighting->thread, fn, Py_None);
    int result = row ? PyList_Append(list, row) : -1;
    Py_XDECREF(row);
    return result;
}

PyObject *engine_running(PyObject *op, PyObject *Py_UNUSED(ignored))
{
    Engine *self = (Engine *)op;
    tp_stats stats;
    tp_pool_stats(self->pool, &stats);
    Census census = {PyMem_New(Sighting, stats.workers), 0, stats.workers};
    if (!census.sightings) {
        return PyErr_NoMemory();
    }
    tp_pool_visit_running(self->pool, note_sighting, &census);
    PyObject *list = PyList_New(0);
    for (size_t i = 0; i < census.count; i++) {
        if (list && append_sighting(self, list, &census.sightings[i]) < 0) {
            Py_CLEAR(list);
        }
        Py_DECREF(census.sightings[i].thread);
        Py_DECREF(census.sightings[i].task);
    }
    PyMem_Free(census.sightings);
    return list;
}
