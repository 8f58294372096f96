#include "gather.h"

#include "internal.h"

#define LONGEST_DELAY (1 * TP_MILLISECOND)
enum { MIN_COUNT = 8 };

/* Half, so that the workers have the rest to go on with. A worker never gathers: the results may be
 * waiting for it. */
tp_gathering tp_gather(tp_credit *credit, size_t spare, tp_time deadline)
{
    if (spare / 2 < MIN_COUNT || tp_current_worker() || !tp_is_earned(credit)) {
        return (tp_gathering){0};
    }
    return (tp_gathering){spare / 2, tp_earlier(deadline, tp_from_now(LONGEST_DELAY))};
}
