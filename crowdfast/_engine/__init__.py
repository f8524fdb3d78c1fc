"""Backends, the EM driver, and the result of a fit. Nothing here knows of any one model."""
