"""What the agent can do beyond its loop: one module or package for each feature.

Invariant: a feature takes the objects that it uses, never the session, and registers nothing.
`app/wiring.py` makes those objects and says in which order they run. Making one does no I/O, and
its libraries are imported on first use.
"""
