#include "python/map/input.h"

#include "python/support/runtime.h"

/* Room in a batch whose rows are yet to be read. It doubles for as long as the batches fill up. */
enum { MIN_ROOM = 4, MAX_ROOM = 4096 };

static Pool *pool_of(const Input *input)
{
    return input->dispatch.executor->pool;
}

/* Can the pool do without a future for each row? */
static bool may_use_batch(const Input *input)
{
    return dispatch_is_direct(&input->dispatch) && !pool_has_hooks(pool_of(input)) &&
           !has_constraints(pool_of(input), &input->dispatch.options.task) &&
           tp_pool_takes_batches(pool_of(input)->core);
}

static Submitted as_submitted(Batch *batch)
{
    return (Submitted){batch ? tp_results_size(&batch->results) : 0, (PyObject *)batch};
}

/* `is_last` is set if the input is known to have run dry. */
static Submitted submit_in_bulk(Input *input, size_t room, Completions *completions, bool *is_last)
{
    size_t rows = room;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(input->iterators); i++) {
        Py_ssize_t left = PyObject_LengthHint(PyTuple_GET_ITEM(input->iterators, i), 0);
        rows = left < 0 ? 0 : Py_MIN(rows, (size_t)left);
    }
    *is_last = rows < room;
    return as_submitted(
        rows ? batch_submit_rows(pool_of(input), input->fn, input->iterators, rows, completions)
             : NULL);
}

/* Reading the row may have run any code, so batch or future is decided only now. */
static Submitted submit_row(Input *input, const CallView *row, Completions *completions)
{
    bool may_append = input->latest && dispatch_is_direct(&input->dispatch);
    int appended = may_append ? batch_append(input->latest, row) : 0;
    if (appended) {
        return (Submitted){.rows = appended > 0};
    }
    size_t room = input->latest ? 2 * tp_results_size(&input->latest->results) : 0;
    Py_CLEAR(input->latest);
    if (!may_use_batch(input)) {
        PyObject *future = dispatch_submit(&input->dispatch, row);
        return (Submitted){future != NULL, future};
    }
    room = Py_MIN(Py_MAX(room, MIN_ROOM), MAX_ROOM);
    input->latest = batch_submit_row(pool_of(input), row, room, completions);
    return as_submitted((Batch *)Py_XNewRef(input->latest));
}

static Submitted submit_next_row(Input *input, Completions *completions)
{
    Py_ssize_t arity = PyTuple_GET_SIZE(input->iterators), count = 0;
    while (count < arity &&
           (input->row[count] = PyIter_Next(PyTuple_GET_ITEM(input->iterators, count)))) {
        count++;
    }
    CallView row = {input->fn, input->row, arity, NULL};
    Submitted submitted =
        count == arity && arity > 0 ? submit_row(input, &row, completions) : (Submitted){0};
    while (count > 0) {
        Py_DECREF(input->row[--count]);
    }
    return submitted;
}

Submitted input_submit(Input *input, size_t room, Completions *completions)
{
    if (yield_to_interpreter(pool_of(input)->state, &input->last_yield) < 0) {
        return (Submitted){0};
    }
    bool is_last = false;
    Submitted submitted;
    if (input->is_bulk && may_use_batch(input)) {
        Py_CLEAR(input->latest);
        submitted = submit_in_bulk(input, room, completions, &is_last);
    } else {
        submitted = submit_next_row(input, completions);
    }
    if (is_last || submitted.rows == 0) {
        input_close(input);
    }
    return submitted;
}

void input_close(Input *input)
{
    Input old = *input;
    *input = (Input){0};
    PyMem_Free((void *)old.row);
    Py_XDECREF(old.latest);
    Py_XDECREF(old.arguments);
}
