"""Readers that give lines, CSV and JSON lines as columns, and a writer that takes columns.

The row readers define what a file holds. These parse only the rows that are plainly well formed,
and give every other row to the row reader. They call only Arrow's compute kernels, because Arrow's
own readers start threads, which a confined process may not.

`pacer` and `chunks` do not import Arrow, so that small inputs never load it.
"""
