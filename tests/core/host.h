/* A host for the core on plain pthreads, with one pool at a time. It keeps a record of every task,
 * and close_pool holds that against the pool's own counts, so each test also proves that no task
 * was lost or run twice and that nothing leaked. */
#ifndef HOST_H
#define HOST_H

#include "check.h"
#include "faults.h"
#include "core/tpool.h"
#include "runtime.h"
#include "steering.h"

#define MOMENT (2 * TP_MILLISECOND)
#define HOUR (3600 * TP_SECOND) /* never comes */

typedef struct Task Task;
typedef void Action(Task *task);

/* The value of a key. Many share a hash, so that the host has to tell them apart. */
typedef struct {
    atomic_size_t running, most_running;
} Key;

enum { KEYS = 64 };

struct Task {
    tp_task core;
    /* The test's, set before submission. */
    Action *body;
    Action *callback;   /* after it has ended */
    Action *destructor; /* after it has run, and announced only by tp_before_user_code */
    Action *overture;   /* on a timer thread, before it ends the task */
    Task *other;
    tp_request request;
    Key *key;
    tp_constraints constraints; /* all but the key; a limit of 0 means 1 */
    tp_time period;
    size_t last_run;  /* of a periodic task; 0 for none */
    size_t number;    /* for the body to use */
    tp_status result; /* for the body to use */
    atomic_bool is_let_go;

    /* What came of it. */
    tp_status status;
    tp_receipt receipt;
    atomic_size_t runs, returns, endings;
    atomic_size_t timeouts, abandonments; /* that the host has been told of */
    atomic_bool is_overruled;             /* a timer thread ends it */
    size_t turn;                          /* how many runs in the pool started before its own */
    tp_time started;
    const tp_worker *worker; /* only compared */
    tp_status fate;          /* TP_OK if it ran to its end */

    tp_job job;
    pthread_mutex_t lock; /* for `watches` */
    tp_watch *watches;
};

typedef struct {
    tp_results results; /* only its batch, unless with_results has been called */
    Task *items;
} Batch;

/* Zeroes mean a linked queue without a bound, TP_ABORT, and workers that stay. */
typedef struct {
    tp_queue_kind queue;
    bool queue_first, timings, adaptive;
    tp_limits limits;
    tp_time abandon_after;
    tp_start_failure (*start)(tp_ticket ticket);       /* instead of start_worker */
    tp_start_failure (*start_timer)(tp_ticket ticket); /* instead of start_timer_thread */
    bool (*initializer)(void);
    void (*finalizer)(void);
    void (*terminated)(void);
} Options;

typedef struct {
    atomic_size_t runs, initialized, finalized, terminated;
    atomic_size_t timer_threads, live_timer_threads;
    atomic_size_t open_destructors, open_keys, open_references;
    atomic_size_t open_errors; /* from failed starts, and not yet given back */
} Tally;

extern tp_pool *pool;
extern tp_limits limits; /* the pool's; change them and call resize */
extern Tally tally;
extern Key keys[KEYS];
/* While this is set, a new timer thread does not begin. */
extern atomic_bool are_timers_late;

/* ---- host.c ---- */

bool try_open_pool(Options chosen);
void open_pool(Options chosen);
/* Lets held tasks go, shuts down, joins, audits and frees. Returns the final counts. */
tp_stats close_pool(void);

Task *new_task(Action *body);
Batch *new_batch(size_t size, Action *body);
/* Also publishes each item to `results`, with the item's Task as its outcome. */
Batch *with_results(Batch *batch, bool is_ordered);
size_t batch_size(const Batch *batch);
/* Every task since the pool was opened. */
size_t task_count(void);
Task *task_at(size_t index);
/* For a task that has left the pool unrun. */
void end_unrun(Task *task, tp_status fate);

tp_start_failure start_worker(tp_ticket ticket);
tp_start_failure start_timer_thread(tp_ticket ticket);
tp_start_failure start_failure(bool transient);

/* ---- client.c ---- */

void open_fixed(size_t workers);
void resize(void);
tp_status prestart(void);
tp_stats stats(void);
size_t abandoned_now(void);

/* New tasks, not yet submitted. */
Task *keyed(size_t key, Action *body);
Task *with_task_timeout(tp_time timeout, Task *task);
Task *with_queue_timeout(tp_time timeout, Task *task);
Task *with_limit(size_t limit, Task *task);
Task *with_interval(tp_time interval, Task *task);

tp_status offer(Task *task);
tp_status offer_batch(Batch *batch);
/* Hides all items but the first, for offer_next_item. */
Batch *shortened(Batch *batch);
/* Extends the batch, and says whether the pool agreed. */
bool offer_next_item(Batch *batch);
/* These check that it is accepted. */
Task *submit(Action *body);
Task *submit_at(tp_time due, Action *body);
Batch *submit_batch(size_t size, Action *body);
Task *enqueue(Task *task);
/* A task that waits for room in a full pool. */
Task *submit_pending(void);
Task *enqueue_pending(Task *task);
/* Submits the task, and returns once it runs. */
Task *occupy_with(Task *task);
/* Returns once a worker is running a new held task. */
Task *occupy_worker(void);
/* Runs this many tasks at the same time, to their end. */
void run_together(size_t count);
/* Pins the limit of an adaptive pool, and returns once it is in force. Starts `workers` first. */
void hold_back(size_t limit, size_t workers);
/* Returns once the thread waits for room. */
Task *offer_from(Thread *thread);
Task *block_with(Thread *thread, Task *task);

tp_place cancel(Task *task);
void cancel_batch(Batch *batch);

tp_status wait_until(Task *task, tp_time deadline);
/* Waits for the first of the tasks to end, or for all. */
tp_status wait_for(Task **tasks, size_t count, tp_until until, tp_time deadline);
/* Returns its fate. */
tp_status await_end(Task *task);
void await_all(void);

/* Bodies. `hold` goes on until let_go; `meet` until as many have started as the pool may run. */
void nothing(Task *task);
void hold(Task *task);
void meet(Task *task);
void sleep_for_ever(Task *task);
void let_go(Task *task);
/* Once it is let go, it waits for `other`. */
void await_other(Task *task);
/* Returns once that wait has had time to begin, and checks that it has not failed. */
void check_keeps_waiting(Task *task);

#endif
