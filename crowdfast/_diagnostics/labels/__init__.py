"""What gold, or the lack of it, says of an aggregator's labels."""
