"""Paths, splits and output folders. Only the parent process touches the file system."""
