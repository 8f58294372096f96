/* Every number that decides when a thread spins, sleeps or wakes. README.md has the reasoning. */
#ifndef TP_CONSTANTS_H
#define TP_CONSTANTS_H

#include "core/sys/clock.h"

/* ---- Spinning (spin.c) ---- */

/* An idle worker spins long enough for a submitter that has just got a result to submit again. */
#define TP_IDLE_SPIN (35 * TP_MICROSECOND)
/* A waiter spins long enough for a sleeping worker to wake and run a short task. */
#define TP_WAIT_SPIN (50 * TP_MICROSECOND)
/* Without a GIL, it first polls the job itself for this long, in case that is running already. */
#define TP_JOB_SPIN (2 * TP_MICROSECOND)
/* With this many jobs queued, a waiter would keep a core from the workers for long, and sleeps. */
enum { TP_MAX_SPIN_BACKLOG = 64 };
/* How much longer a spinner that has been notified waits for the GIL to look free. */
#define TP_GIL_SPIN (30 * TP_MICROSECOND)
/* Releasing the GIL takes this long only if it makes a system call to wake a thread that wants it.
 */
#define TP_CONTENDED_RELEASE (1 * TP_MICROSECOND)
/* A spin that never pays is tried once in this many waits, and so costs each under a microsecond.
 */
enum { TP_MAX_SPIN_PENALTY = 64 };
/* A thread that keeps spinning yields this often. */
#define TP_YIELD_INTERVAL (50 * TP_MICROSECOND)
/* A yield that takes this long has lost a time slice, and the next waits this many times as long.
 */
#define TP_LOST_SLICE (500 * TP_MICROSECOND)
enum { TP_LOST_SLICE_FACTOR = 24 };

/* ---- Waking idle workers (spin.c) ---- */

/* No more are on their way at once, because they all queue for the GIL. */
enum { TP_MAX_WAKE_WIDTH = 32 };
/* How long a spare worker stays idle before it retires. */
#define TP_SPARE_KEEP_ALIVE (500 * TP_MILLISECOND)

/* ---- Timer threads (pool/timer_thread.c) ---- */

/* When one has been in a callback for this long, another fires the timers that are due. */
#define TP_TAKEOVER_DELAY (1 * TP_MILLISECOND)
/* With this many in callbacks that block, timers wait for one of them to return. */
enum { TP_MAX_TIMER_THREADS = 256 };
/* It releases the GIL after firing this many timers. */
enum { TP_FIRINGS_PER_TURN = 1024 };

/* ---- The concurrency limit (controller.c, sample.c and trial.c) ---- */

/* The time between samples: the shortest after a job has blocked, and then growing. */
#define TP_MIN_SAMPLE_INTERVAL (80 * TP_MICROSECOND)
#define TP_MAX_SAMPLE_INTERVAL (350 * TP_MICROSECOND)
enum { TP_INTERVAL_GROWTH_PERCENT = 125 };
/* A burst of work lasts until the pool has not been loaded for this long. */
#define TP_BURST_GAP (1 * TP_MILLISECOND)
/* A sample that is this many times as long as the pool was loaded in it spans a gap in the work. */
enum { TP_GAP_FACTOR = 4 };
/* With no idle worker to take the samples, busy ones look at the clock after each job, or once in
 * the first number if the second have lately finished between two samples. */
enum { TP_JOBS_PER_CLOCK_READ = 16, TP_FREQUENT_JOBS = 64 };
/* In a pool of thousands, samples are this far apart for each worker. */
#define TP_SAMPLE_TIME_PER_WORKER (TP_MICROSECOND / 4)
/* A sample reads the CPU clocks of at most this many threads. */
enum { TP_MAX_CLOCKS_READ = 8 };
/* The process is idle below the first share of one CPU, in percent, and busy from the second. */
enum { TP_IDLE_PERCENT = 40, TP_BUSY_PERCENT = 75 };
/* A worker computes, and does not mostly block, if it uses this share of one CPU. */
enum { TP_COMPUTING_PERCENT = 25 };
/* Threads that use less CPU time than this between two sleeps may be fighting for the GIL. */
#define TP_CPU_PER_SLEEP (40 * TP_MICROSECOND)
/* The CPU times below which a job is tiny, or short, and above which it is long. */
#define TP_TINY_JOB (5 * TP_MICROSECOND)
#define TP_SHORT_JOB (100 * TP_MICROSECOND)
#define TP_LONG_JOB (550 * TP_MICROSECOND)
/* When the running jobs are stuck and none has finished for this long, the limit is lifted. */
#define TP_LONGEST_STANDSTILL (3 * TP_MILLISECOND)
/* While jobs finish, but block or run long, each window multiplies the limit by this. */
enum { TP_RAISE_FACTOR = 4 };
/* While other jobs finish, one that has run this long stops counting against the limit. */
#define TP_OVERDUE_JOB (4 * TP_MILLISECOND)
/* In a crowd, a standstill may last that long for each active worker, up to this in all. */
#define TP_LONGEST_CROWDED_STANDSTILL (20 * TP_MILLISECOND)
/* A window, the least that is judged, has this time and these jobs. They are so few because
 * contention must be ended at its first signs: it makes quick jobs look like long ones. */
#define TP_WINDOW_TIME (350 * TP_MICROSECOND)
enum { TP_WINDOW_JOBS = 2 };
/* The share of the old throughput, in percent, that a trial needs: of twice the limit; of half the
 * limit; and of a jump further down, from which it can climb. */
enum { TP_RAISE_PERCENT = 115, TP_LOWER_PERCENT = 95, TP_JUMP_PERCENT = 60 };
/* A trial ends when it is ahead of that or behind by this time and these jobs. */
#define TP_DECISIVE_TIME (250 * TP_MICROSECOND)
enum { TP_DECISIVE_JOBS = 4 };
/* Or else when it has this time and these jobs. The old limit is measured over about as much. */
#define TP_AMPLE_TIME (3 * TP_MILLISECOND)
enum { TP_AMPLE_JOBS = 16 };
/* A trial that has not passed after this long has failed. */
#define TP_LONGEST_TRIAL (1 * TP_SECOND)
/* The pause between two trials in one direction, which each failure multiplies. Only a trial shows
 * that the jobs which needed a high limit have gone, so those down come more often. */
#define TP_MIN_PAUSE (2500 * TP_MICROSECOND)
#define TP_MAX_UP_PAUSE (100 * TP_MILLISECOND)
#define TP_MAX_DOWN_PAUSE (20 * TP_MILLISECOND)
enum { TP_PAUSE_FACTOR = 6 };
/* When the throughput changes by this factor, the work has changed and trials start afresh. */
enum { TP_CHANGE_FACTOR = 2 };

/* ---- A reader of many results (reader.c) ---- */

/* It naps only while this many jobs wait, and they are short. */
enum { TP_LONG_BACKLOG = 8 };
/* The longest nap, with the time by which the kernel typically oversleeps. */
#define TP_LONGEST_NAP (250 * TP_MICROSECOND)
#define TP_TIMER_SLACK (50 * TP_MICROSECOND)
/* Where naps hold the jobs up, one is tried in this many waits. */
enum { TP_MAX_NAP_PENALTY = 4096 };

#endif
