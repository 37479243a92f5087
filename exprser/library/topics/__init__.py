"""The table itself. Each file declares one `TOPIC`; most are named for the module they cover."""
