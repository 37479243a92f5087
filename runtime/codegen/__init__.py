"""The ways to run a stage over a batch of records."""
