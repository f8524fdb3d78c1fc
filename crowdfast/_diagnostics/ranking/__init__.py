"""What follows from a ranking: its intervals, its judges, and the pairs to ask next."""
