"""Delimited text: its dialect and header, its reader and its writer."""
