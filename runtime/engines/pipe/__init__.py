"""A job as programs that read and write lines, with a sort between them.

    map ──sort──▶ reduce ──sort──▶ reduce ...

The sort may be `sort` or Hadoop's. `execute.streaming` says what each reduce does and what text
passes between them. `work` does the work, and `driver` gives it a sandbox and somewhere to write.
"""
