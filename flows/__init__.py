"""Prefect flows: each reads like the way of the data."""
