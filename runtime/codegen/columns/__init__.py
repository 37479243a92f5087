"""Runs shipped functions on whole columns. Its modules import Arrow; this file does not."""
