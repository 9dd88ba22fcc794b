"""Prefect tasks: retries and logging around the library."""
