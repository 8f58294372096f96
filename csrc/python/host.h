#ifndef TPOOL_HOST_H
#define TPOOL_HOST_H

#include "python/support/state.h"

extern const tp_host python_host;

#endif
