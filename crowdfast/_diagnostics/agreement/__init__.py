"""How far workers agree."""
