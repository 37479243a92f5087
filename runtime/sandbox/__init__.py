"""Child processes: a deadline and limits against runaway work, and confinement against escape.

`parent/` starts children and treats their replies as untrusted. `child/` runs inside them. The
modules beside those two folders are what both sides agree on. The local engine, the pipe,
`Sandbox` and the worker all take their children from a `parent.pool.Pool`.
"""
