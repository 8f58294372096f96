#include "core/pool/inspect.h"

#include <stdlib.h>

#include "core/pool/internal.h"

/* ---- Threads ---- */

/* The worker cannot change its watches before it has left the wait, which takes the lock. */
static void note_awaited(tp_thread_view *view, tp_link *link)
{
    const tp_completions *queue = TP_CONTAINER(link, tp_watch, link)->queue;
    view->awaited_count = queue ? queue->count : 1;
    for (size_t i = 0; link && i < TP_AWAITED_SHOWN; i++, link = link->next) {
        const tp_watch *watch = TP_CONTAINER(link, tp_watch, link);
        view->awaited[i].pool = watch->pool;
        view->awaited[i].job = watch->job;
    }
}

static tp_role role_of(const tp_worker *worker)
{
    if (worker->state == TP_GONE) {
        return worker->job.task ? TP_ROLE_ABANDONED : TP_ROLE_RETIRED;
    }
    return worker->is_spare ? TP_ROLE_SPARE : TP_ROLE_WORKER;
}

static tp_thread_view view_of(const tp_worker *worker)
{
    tp_thread_view view = {
        .host_data = worker->host_data,
        .ticket = worker->ticket,
        .role = role_of(worker),
        .is_idle = worker->state == TP_IDLE || worker->state == TP_SEEKING,
        .job = worker->job,
        .started = worker->pool->config.timings ? worker->started : 0,
        .awaits_room_in = worker->wait.blocked ? worker->wait.pool : NULL,
    };
    if (worker->wait.watches) {
        note_awaited(&view, worker->wait.watches);
    }
    return view;
}

static size_t list_workers(const tp_list *workers, tp_thread_view *views)
{
    size_t count = 0;
    TP_EACH (link, workers) {
        if (tp_worker_of(link)->state != TP_RESERVED) {
            views[count++] = view_of(tp_worker_of(link));
        }
    }
    return count;
}

tp_thread_view *tp_pool_list_threads(tp_pool *pool, size_t *count)
{
    const struct tp_live *live = &pool->live;
    *count = 0;
    tp_lock(pool);
    /* Each retired worker and each timer thread is one of the holds. */
    size_t room = live->workers + live->spares + live->abandoned_now + live->holds;
    tp_thread_view *views = malloc((room + 1) * sizeof *views); /* never of size 0 */
    if (views) {
        *count += list_workers(&live->all_workers, views);
        *count += list_workers(&live->abandoned_workers, views + *count);
        *count += list_workers(&live->retired_workers, views + *count);
        *count += tp_list_timer_threads(pool, views + *count);
    }
    tp_unlock(pool);
    assert(*count <= room);
    return views;
}

/* ---- Waiting jobs ---- */

typedef struct {
    tp_job_view *views;
    size_t count, room;
} job_list;

static size_t first_unclaimed(tp_task *task)
{
    return task->kind == TP_BATCH ? tp_batch_of(task)->next : 0;
}

static void add_jobs(job_list *list, tp_task *task)
{
    size_t end = task->kind == TP_BATCH ? tp_batch_of(task)->size : 1;
    for (size_t item = first_unclaimed(task); item < end && list->count < list->room; item++) {
        list->views[list->count++] = (tp_job_view){{task, item}, task->place};
    }
}

static void add_linked(job_list *list, const tp_list *tasks)
{
    for (tp_link *link = tasks->first; link && list->count < list->room; link = link->next) {
        add_jobs(list, tp_task_of(link));
    }
}

static bool add_stored(job_list *list, const tp_store *store)
{
    size_t count = tp_min(store->count, list->room - list->count);
    if (count == 0) {
        return true;
    }
    tp_task **tasks = (tp_task **)malloc(count * sizeof *tasks);
    bool is_listed = tasks && tp_store_list(store, tasks, count);
    for (size_t i = 0; is_listed && i < count; i++) {
        add_jobs(list, tasks[i]);
    }
    free((void *)tasks);
    return is_listed;
}

static bool add_backlog(job_list *list, const struct tp_live *live)
{
    TP_EACH (link, &live->all_workers) {
        if (tp_worker_of(link)->first) {
            add_jobs(list, tp_worker_of(link)->first);
        }
    }
    add_linked(list, &live->queue.handed);
    if (!add_stored(list, &live->queue.store)) {
        return false;
    }
    add_linked(list, &live->gate.tasks);
    return true;
}

tp_job_view *tp_pool_list_waiting(tp_pool *pool, size_t limit, size_t *count)
{
    const struct tp_live *live = &pool->live;
    tp_lock(pool);
    job_list list = {.room = tp_min(limit, live->firsts + live->queue.jobs + live->gate.count)};
    list.views = malloc((list.room + 1) * sizeof *list.views); /* never of size 0 */
    bool is_listed = list.views && add_backlog(&list, live);
    tp_unlock(pool);
    *count = is_listed ? list.count : 0;
    if (!is_listed) {
        free(list.views);
        return NULL;
    }
    return list.views;
}

tp_place tp_pool_place_of(tp_pool *pool, tp_job job)
{
    tp_lock(pool);
    tp_place place = tp_task_is_inherited(job.task) ? TP_OUTSIDE : job.task->place;
    if (tp_place_is_waiting(place) && job.item < first_unclaimed(job.task)) {
        place = TP_STARTED;
    }
    tp_unlock(pool);
    return place;
}
