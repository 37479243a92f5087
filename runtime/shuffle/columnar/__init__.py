"""Sorting, folding, grouping and joining pairs that are held in columns. This imports Arrow."""
