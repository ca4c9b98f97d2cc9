"""`/fix`: the runtime finds suspect functions and runs tests; the model only writes code.

Invariant: a sample changes one function, in a trial tree. The user's files change only through an
ordinary proposal, after the sample has fixed the failing test and broken no other.
"""
