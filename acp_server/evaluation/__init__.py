"""Measures whether a model, inside an agent, does real work: `acp-agent eval`.

Invariant: a run is graded by its files alone, on a clean copy that the agent never saw. Before
that, the controls must show that grading can both pass and fail: the reference solution passes,
while no change, and the solution inside a comment, both fail.
"""
