"""Passes over blocks of tasks, and the one driver that repeats them."""
