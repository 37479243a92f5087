"""Bringing pairs together by key, in bounded memory.

    lanes ──buffers──▶ sorted runs ──scratch──▶ merge into windows ──reduce──▶ the next stage

Pairs move as two parallel sequences, keys and values. Each is a list or, if it came from a column
kernel, `ColumnRecords`. The two forms mix freely and give the same results: `columnar/` holds the
Arrow version of each step, and wherever that version declines, the pairs become lists.

Every sort is stable, and runs are merged in the order they were made, so a key's values stay in
input order. Nothing here opens a file.
"""
