#include "core/sys/timers.h"

#include <assert.h>
#include <stddef.h>

/* Joins two trees, either of which may be NULL. The root's own links are left to the caller. */
static tp_timer *meld(tp_timer *a, tp_timer *b)
{
    if (!a || !b) {
        return a ? a : b;
    }
    tp_timer *root = b->when < a->when ? b : a;
    tp_timer *child = root == a ? b : a;
    child->back = root;
    child->sibling = root->child;
    if (root->child) {
        root->child->back = child;
    }
    root->child = child;
    return root;
}

/* Melds siblings in pairs, and then the pairs from last to first. */
static tp_timer *meld_siblings(tp_timer *first)
{
    tp_timer *pairs = NULL;
    while (first) {
        tp_timer *second = first->sibling;
        tp_timer *rest = second ? second->sibling : NULL;
        tp_timer *pair = meld(first, second);
        pair->sibling = pairs;
        pairs = pair;
        first = rest;
    }
    tp_timer *root = NULL;
    for (tp_timer *next; pairs; pairs = next) {
        next = pairs->sibling;
        root = meld(root, pairs);
    }
    return root;
}

void tp_timer_arm(tp_timers *timers, tp_timer *timer, uint8_t kind, tp_time when)
{
    assert(!timer->is_armed);
    *timer = (tp_timer){.when = when, .kind = kind, .is_armed = true};
    timers->first = meld(timers->first, timer);
}

static void cut_from_parent(const tp_timer *timer)
{
    tp_timer *back = timer->back;
    *(back->child == timer ? &back->child : &back->sibling) = timer->sibling;
    if (timer->sibling) {
        timer->sibling->back = back;
    }
}

void tp_timer_disarm(tp_timers *timers, tp_timer *timer)
{
    if (!timer->is_armed) {
        return;
    }
    timer->is_armed = false;
    if (timer == timers->first) {
        timers->first = NULL;
    } else {
        cut_from_parent(timer);
    }
    timers->first = meld(timers->first, meld_siblings(timer->child));
}
