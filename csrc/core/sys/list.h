/* An intrusive doubly linked list. All zeroes is an empty list, and it may be moved by copying. */
#ifndef TP_LIST_H
#define TP_LIST_H

#include <stddef.h>

typedef struct tp_link {
    struct tp_link *prev, *next;
} tp_link;

typedef struct {
    tp_link *first, *last;
} tp_list;

#define TP_CONTAINER(pointer, type, member) \
    ((type *)(void *)((char *)(pointer) - offsetof(type, member)))

/* The body must not unlink `link`. */
#define TP_EACH(link, list) for (tp_link *link = (list)->first; link; link = link->next)

/* A NULL `next` appends. */
static inline void tp_list_insert(tp_list *list, tp_link *link, tp_link *next)
{
    link->next = next;
    link->prev = next ? next->prev : list->last;
    *(link->prev ? &link->prev->next : &list->first) = link;
    *(next ? &next->prev : &list->last) = link;
}

static inline void tp_list_append(tp_list *list, tp_link *link)
{
    tp_list_insert(list, link, NULL);
}

static inline void tp_list_remove(tp_list *list, tp_link *link)
{
    *(link->prev ? &link->prev->next : &list->first) = link->next;
    *(link->next ? &link->next->prev : &list->last) = link->prev;
}

static inline tp_link *tp_list_pop(tp_list *list)
{
    tp_link *first = list->first;
    if (first) {
        tp_list_remove(list, first);
    }
    return first;
}

#endif
