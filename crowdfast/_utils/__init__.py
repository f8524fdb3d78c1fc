"""Errors, validation, threads and progress."""
