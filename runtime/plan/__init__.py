"""A job's operators lowered to stages and shuffles, which are all that an engine sees."""
