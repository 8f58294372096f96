/* The reader's side of a batch. */
#include "batch.h"
#include "errors.h"
#include "future.h"

/* Says whether the item is unfinished. If so, it wakes the reader only if its mark is AWAITED. */
static bool remark(Batch *batch, size_t item, uint8_t from, uint8_t to)
{
    return atomic_compare_exchange_strong(&batch->marks[item], &from, to) || from <= AWAITED;
}

static size_t count_ready(const Batch *batch, size_t limit)
{
    size_t count = 0;
    while (count < limit && batch->marks[batch->read + count] > AWAITED) {
        count++;
    }
    return count;
}

tp_status batch_gather(Batch *batch, tp_gatherer *gatherer, size_t spare, tp_time deadline)
{
    tp_gathering plan = tp_gather(gatherer, spare, batch->core.size - batch->read, deadline);
    if (!plan.count) {
        return TP_OK;
    }
    size_t last = batch->read + plan.count - 1;
    tp_status status = TP_OK;
    while (status == TP_OK && remark(batch, last, UNFINISHED, AWAITED)) {
        status = tp_wait(&batch->parker, plan.deadline);
    }
    bool timed_out = remark(batch, last, AWAITED, UNFINISHED);
    tp_gathered(gatherer, plan, timed_out ? count_ready(batch, plan.count) : plan.count);
    return status == TP_TIMEOUT ? TP_OK : status;
}

static tp_status await_item(Batch *batch, size_t item, tp_time deadline)
{
    tp_job job = {&batch->core.task, item};
    tp_status status = TP_OK;
    while (status == TP_OK && remark(batch, item, UNFINISHED, AWAITED)) {
        status = tp_task_is_inherited(job.task)
                     ? TP_FORKED
                     : tp_wait_for_job(&batch->parker, deadline, batch->engine->pool, job);
    }
    return status;
}

static PyObject *take_value(Batch *batch, size_t item)
{
    PyObject *value = *batch_slots(batch, item);
    *batch_slots(batch, item) = NULL;
    return value;
}

static PyObject *read_slowly(Batch *batch, size_t item, tp_time deadline)
{
    tp_status status = await_item(batch, item, deadline);
    uint8_t mark = batch->marks[item];
    if (status != TP_OK || mark == WAS_CANCELLED) {
        return raise_status(batch->engine->state, status == TP_OK ? TP_CANCELLED : status);
    }
    if (mark == HAS_RESULT) {
        return take_value(batch, item);
    }
    PyObject *value = *batch_slots(batch, item);
    PyObject *result =
        mark == HAS_ERROR ? raise_object(value) : future_result((Future *)value, deadline);
    if (result || mark == HAS_ERROR) {
        Py_DECREF(take_value(batch, item));
    }
    return result;
}

bool batch_is_ready(const Batch *batch)
{
    return atomic_load_explicit(&batch->marks[batch->read], memory_order_relaxed) > AWAITED;
}

static size_t next_to_read(const Batch *batch)
{
    return batch->collector ? batch->completions[batch->read] : batch->read;
}

PyObject *batch_read_future(Batch *batch)
{
    size_t item = next_to_read(batch);
    if (atomic_load_explicit(&batch->marks[item], memory_order_acquire) != HAS_FUTURE) {
        return NULL;
    }
    batch->read++;
    return take_value(batch, item);
}

PyObject *batch_read_if_easy(Batch *batch)
{
    size_t item = batch->read;
    if (item + 1 >= batch->core.size ||
        atomic_load_explicit(&batch->marks[item], memory_order_acquire) != HAS_RESULT) {
        return NULL;
    }
    batch->read++;
    return take_value(batch, item);
}

PyObject *batch_read(Batch *batch, tp_time deadline)
{
    size_t item = next_to_read(batch);
    batch->read++;
    bool is_there = atomic_load_explicit(&batch->marks[item], memory_order_acquire) == HAS_RESULT;
    return is_there ? take_value(batch, item) : read_slowly(batch, item, deadline);
}

static void cancel_rest(Batch *batch)
{
    tp_pool *pool = batch->engine->pool;
    tp_followup followup = {0};
    tp_place place = tp_pool_withdraw(pool, &batch->core.task, &followup);
    tp_pool_follow_up(pool, &followup);
    if (place == TP_HANDED || place == TP_STORED) {
        host_split(NULL, tp_batch_rest(&batch->core, TP_CANCELLED), NULL, NULL);
    }
    for (size_t item = 0; item < batch->core.size; item++) {
        if (batch->marks[item] == HAS_FUTURE && *batch_slots(batch, item)) {
            future_cancel((Future *)*batch_slots(batch, item));
        }
    }
}

void batch_leave(Batch *batch, bool cancel)
{
    batch->has_reader = false;
    if (cancel) {
        cancel_rest(batch);
    }
}
