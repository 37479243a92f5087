"""What the pipe and the Hadoop engine share: a job as rounds of map, sort and reduce."""
