"""tpool.install(): the installer, and an adapter for each library."""
