"""Bringing pairs together by key, in bounded memory.

    lanes ──buffers──▶ sorted runs ──scratch──▶ merge into windows ──reduce──▶ the next stage

Pairs move as two parallel lists, keys and values, so that most of the work is done by `dict`,
`sorted` and `marshal`. Every sort is stable, and runs are merged in the order they were made, so a
key's values stay in input order. Nothing here opens a file.
"""
