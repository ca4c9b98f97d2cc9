"""The checks behind `doctor` and `setup`.

Invariant: a check reports what it saw and never raises, and every problem comes with a remedy.
"""
