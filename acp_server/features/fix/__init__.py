"""Repair: the runtime finds the suspects and runs the tests, and the model only writes code.

Invariant: a sample changes one function, in a trial tree. The user's files change only through an
ordinary proposal, after the sample has mended the failing test and broken no other.
"""
