"""The executors, with their options, queues and threads."""
