#include "gather.h"

#include "internal.h"

#define LONGEST_DELAY (1 * TP_MILLISECOND)
enum { MIN_SPARE = 16 };
/* So that trying for more in vain costs a microsecond per wait. */
enum { MAX_PENALTY = 1024 };

/* Half, so that the workers have the rest to go on with. A worker never gathers: the results may be
 * waiting for it. */
tp_gathering tp_gather(tp_gatherer *gatherer, size_t spare, size_t limit, tp_time deadline)
{
    if (spare < MIN_SPARE || tp_current_worker()) {
        return (tp_gathering){0};
    }
    size_t count = spare / 2 < limit ? spare / 2 : limit;
    if (count > gatherer->proven && !tp_is_earned(&gatherer->credit)) {
        count = gatherer->proven;
    }
    return count > 1 ? (tp_gathering){count, tp_earlier(deadline, tp_from_now(LONGEST_DELAY))}
                     : (tp_gathering){0};
}

void tp_gathered(tp_gatherer *gatherer, tp_gathering plan, size_t arrived)
{
    bool has_all = arrived >= plan.count;
    if (plan.count > gatherer->proven) {
        tp_settle(&gatherer->credit, arrived > gatherer->proven, MAX_PENALTY);
    } else if (has_all) {
        return;
    }
    gatherer->proven = has_all ? plan.count : arrived;
}
