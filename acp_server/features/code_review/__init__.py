"""`/review`: has a model look for defects in a change, and tests what it claims to have found.

Invariant: the reviewer can only read. Its tests run in a trial tree, and only one that fails there
makes a finding `confirmed`.
"""
