"""What runs in a child process, from the fork server to the entry function."""
