"""The worker's daemon, and what runs in its children.

The daemon checks tokens and signatures, and moves bytes. It decodes no tree and parses no record.

    daemon, listener, app, exchange, upload     HTTP
    config, teams, slots, store                 who may do what, and how much
    jobs, children, redaction                   a run, as the daemon sees it
    audit, metrics
    session, body, results                      a confined child that runs a job by itself
    driver                                      a child that runs a job on many cores
"""
