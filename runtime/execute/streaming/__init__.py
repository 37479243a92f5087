"""A job as rounds of map, sort and reduce, for a shell pipe or a hand-written Hadoop command."""
