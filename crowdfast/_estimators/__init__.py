"""Annotator models, class models, and the estimators that pair them."""
