"""Looking inside pools: statistics, running tasks, dumps and traces."""
