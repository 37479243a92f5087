"""The run-time meter: what a call may spend, and how a value's size is measured."""
