"""From users' tables, matrices and files to integer codes grouped by task."""
