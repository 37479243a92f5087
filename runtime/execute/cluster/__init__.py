"""What the Hadoop and Spark engines share: the local engine's own tasks, run on other machines.

The driver keeps the local `Schedule`, so the ranges of keys and the order of results are the local
engine's. The cluster runs groups of tasks, keeps their blocks, and moves each block to the groups
that read it. Tasks open their own input and write their own parts of an output folder.
"""
