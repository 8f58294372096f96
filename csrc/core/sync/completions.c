#include "core/sync/completions.h"

void tp_completions_init(tp_completions *queue, tp_runtime *runtime)
{
    tp_parker_init(&queue->parker, runtime);
    queue->generation = tp_generation;
}

bool tp_completions_adopt(tp_completions *queue)
{
    if (queue->generation == tp_generation) {
        return false;
    }
    queue->generation = tp_generation;
    return true;
}

void tp_completions_add(tp_completions *queue, tp_watch *watch, tp_pool *pool, tp_job job)
{
    *watch = (tp_watch){.queue = queue, .pool = pool, .job = job};
    tp_list_append(&queue->watches, &watch->link);
    queue->count++;
    queue->outside += pool != queue->home;
}

void tp_completions_remove(tp_watch *watch)
{
    tp_completions *queue = watch->queue;
    assert(queue->count > 0);
    tp_list_remove(&queue->watches, &watch->link);
    queue->count--;
    queue->outside -= watch->pool != queue->home;
}

bool tp_completions_has_posted(const tp_completions *queue)
{
    return queue->ready || atomic_load_explicit(&queue->posted, memory_order_relaxed);
}

static tp_watch *reversed(tp_watch *stack)
{
    tp_watch *result = NULL;
    while (stack) {
        tp_watch *top = stack;
        stack = top->next;
        top->next = result;
        result = top;
    }
    return result;
}

tp_watch *tp_completions_pop(tp_completions *queue)
{
    if (!queue->ready && atomic_load(&queue->posted)) {
        queue->ready = reversed(atomic_exchange(&queue->posted, NULL));
    }
    tp_watch *watch = queue->ready;
    if (watch) {
        queue->ready = watch->next;
        queue->popped++;
        tp_completions_remove(watch);
    }
    return watch;
}

/* The owner writes `wake_at` and then reads `posts`, and a poster does the opposite. Both are
 * sequentially consistent, so at least one of them sees that the count has been reached. */
bool tp_completions_arm(tp_completions *queue, size_t count)
{
    assert(count > 0);
    size_t wake_at = queue->popped + count;
    atomic_store(&queue->wake_at, wake_at);
    if (atomic_load(&queue->posts) < wake_at && !atomic_load(&queue->has_urgent_post)) {
        return true;
    }
    tp_completions_disarm(queue);
    return false;
}

bool tp_completions_disarm(tp_completions *queue)
{
    return atomic_exchange(&queue->wake_at, 0) != 0;
}

size_t tp_completions_outside(tp_completions *queue, const tp_pool *pool)
{
    if (queue->home != pool) {
        queue->home = pool;
        queue->outside = 0;
        TP_EACH (link, &queue->watches) {
            queue->outside += TP_CONTAINER(link, tp_watch, link)->pool != pool;
        }
    }
    return queue->outside;
}

bool tp_completions_post(tp_watch *watch, bool is_urgent, tp_wakes *wakes)
{
    tp_completions *queue = watch->queue;
    tp_watch *top = atomic_load_explicit(&queue->posted, memory_order_relaxed);
    do {
        watch->next = top;
    } while (!atomic_compare_exchange_weak(&queue->posted, &top, watch));
    if (is_urgent) {
        atomic_store(&queue->has_urgent_post, true);
    }
    size_t posts = atomic_fetch_add(&queue->posts, 1) + 1;
    size_t wake_at = atomic_load(&queue->wake_at);
    bool wakes_owner = wake_at && (posts >= wake_at || is_urgent) && tp_completions_disarm(queue);
    if (wakes_owner || atomic_load_explicit(&queue->is_polled, memory_order_relaxed)) {
        tp_parker_notify(&queue->parker, wakes);
    }
    return wakes_owner;
}

void tp_watch_link(tp_watch **chain, tp_watch *watch)
{
    watch->next = *chain;
    *chain = watch;
}

bool tp_watch_unlink(tp_watch **chain, tp_watch *watch)
{
    while (*chain && *chain != watch) {
        chain = &(*chain)->next;
    }
    if (!*chain) {
        return false;
    }
    *chain = watch->next;
    return true;
}
