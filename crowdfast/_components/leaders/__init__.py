"""Who follows whom: as the user gives it, by rank, or found in the votes."""
