"""The child process: the second wall against runaway work, and the only one against escape.

A parent calls `child.spawn`, or forks a `template.Template`, and talks to the `Child` it gets.
The child's entry function gets the other end, a `link.Link`. The local engine, the command line,
`Sandbox` and the worker daemon all start their children here.

This file imports nothing, so that each side loads only its own half.
"""
