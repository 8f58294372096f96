/* Giving a task its timeouts and its key. */
#include "python/pool/pool.h"

/* A task's own timeout replaces the pool's, and an endless one is none. */
static tp_time effective_timeout(tp_time own, tp_time of_pool)
{
    tp_time timeout = own ? own : of_pool;
    return timeout == TP_FOREVER ? 0 : timeout;
}

/* Comparing runs users' code, so the core hands out the keys with this hash one at a time. */
static tp_key *pin_key(const Pool *pool, PyObject *value, Py_hash_t hash)
{
    tp_key *key = NULL;
    for (int is_equal = false; is_equal <= 0;) {
        tp_key *unequal = key;
        bool is_new = false;
        key = is_equal < 0 ? NULL
                           : tp_pool_pin_key(pool->core, (uint64_t)hash, value, unequal, &is_new);
        if (key && is_new) {
            new_shared_ref(value);
        }
        if (unequal) {
            tp_pool_unpin_key(pool->core, unequal);
        }
        if (!key) {
            return is_equal < 0 ? NULL : (tp_key *)PyErr_NoMemory();
        }
        is_equal = PyErr_Occurred() ? -1 : PyObject_RichCompareBool(key->value, value, Py_EQ);
    }
    return key;
}

bool has_constraints(const Pool *pool, const TaskOptions *options)
{
    return options->key || options->task_timeout || options->queue_timeout || pool->task_timeout ||
           pool->queue_timeout;
}

int constrain(Future *future, const TaskOptions *options)
{
    const Pool *pool = future->pool;
    tp_constraints *constraints = PyMem_Malloc(sizeof *constraints);
    if (!constraints) {
        PyErr_NoMemory();
        return -1;
    }
    *constraints = (tp_constraints){
        .task_timeout = effective_timeout(options->task_timeout, pool->task_timeout),
        /* A periodic task that starts late misses runs instead. */
        .queue_timeout =
            options->period ? 0 : effective_timeout(options->queue_timeout, pool->queue_timeout),
        .repeats_after_timeout = options->period && !pool->stop_on_error,
        .limit = options->limit ? options->limit : 1,
        .interval = options->interval,
    };
    tp_task_constrain(&future->task, constraints);
    if (options->key) {
        constraints->key = pin_key(pool, options->key, options->key_hash);
    }
    return options->key && !constraints->key ? -1 : 0;
}
