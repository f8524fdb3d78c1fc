"""Whatever refits a model to check it, the plots, and the report."""
