"""Random audits: drawing one, recognising it among gold, and what it measures."""
