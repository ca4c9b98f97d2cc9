"""`--worktree`: gives a session a git worktree of its own, with a working environment.

Invariant: a worktree is removed only by the run that made it, and only if nothing in it changed.
"""
