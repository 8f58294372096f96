"""The executors, with their options, queues, threads and statistics."""
