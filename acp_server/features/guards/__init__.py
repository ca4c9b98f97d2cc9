"""Guards on the model's replies, its edits and its steps.

Invariant: a reply that was cut off, is empty or keeps repeating itself is reported as such, and
none of its calls runs. Every guard retries, says what to do instead, or asks the user.
"""
