"""`/commit`: commits the agent's work, once the user has approved its message and its diff.

Invariant: what the user has staged or edited stays staged or edited, and git's hooks always run.
"""
