"""The futures that pools return, for threads and for event loops."""
