"""Measures which of the changed statements the tests ran, within the one run of the suite.

Invariant: nothing is added to the project, and a statement is called unrun only if its language was
being measured in the tests' own processes. Otherwise its file is called unmeasured.
"""
