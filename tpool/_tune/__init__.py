"""Choosing the number of workers by load test."""
