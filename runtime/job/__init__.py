"""A job as its author describes it: the builder, its operators, and a run's settings."""
