"""Ordered levels: the two readings of a scale, and how far each is trusted."""
