"""`/goal`: keeps the model at work, round after round, until facts show that a goal is reached.

Invariant: the goal and its rounds are in the journal, so it outlasts a turn, a compaction and a
restart. The model can say that work is left, but its word never makes a goal reached.
"""
