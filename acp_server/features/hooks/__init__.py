"""Claude Code's hooks in a session: running them, and acting on what they say.

Invariant: a hook can stop a call in every mode, but lets none past a deny or ask rule. One that
fails or times out is shown to the user.
"""
