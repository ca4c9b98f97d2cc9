"""Runs a project's tests on changed files and gives a verdict on the work.

Invariant: an outcome follows from the disk and our own checks, never from the model's words.
"""
