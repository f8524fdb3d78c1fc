"""Numeric answers: the raters, their fit, and the correction by gold."""
