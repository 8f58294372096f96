/* The one header that a host includes. A host reads the fields of these types that their comments
 * do not reserve for a lock, and changes them only through functions. */
#ifndef TP_TPOOL_H
#define TP_TPOOL_H

#include "core/pool/inspect.h"
#include "core/pool/pool.h"
#include "core/pool/trace.h"
#include "core/sync/completions.h"
#include "core/sync/results.h"

#endif
