"""Helpers that depend on nothing in tpool except the C extension."""
