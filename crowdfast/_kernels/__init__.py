"""Compiled code only: typed memoryviews, no GIL, no policy."""
