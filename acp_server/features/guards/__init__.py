"""Guards on the model's replies, its edits and its steps.

Invariant: a reply that was cut off, is empty or goes in circles is named as such, and none of its
calls runs. No guard is a dead end: each retries, says what to do instead, or asks the user.
"""
