"""A job as programs that read and write lines, with a sort between them.

    map ──sort──▶ reduce ──sort──▶ reduce ...

The sort may be `sort` or Hadoop's. `rounds` says what each reduce does, `lines` is the text that
passes between them, `work` does the work, and `driver` gives it a sandbox and somewhere to write.
"""
