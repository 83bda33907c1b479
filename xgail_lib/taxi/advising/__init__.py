"""Minutes to a fare, advice on where to drive, its test on real searches, and what the best drivers do."""
