"""Checks, exceptions and logging. It imports only the extension."""
