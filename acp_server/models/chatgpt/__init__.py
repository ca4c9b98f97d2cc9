"""Lets a ChatGPT plan pay for requests, in place of an API key.

Invariant: tokens are stored only in the system's key store, or in a file that the user agreed to,
and are sent only to the issuer and to the model's server. Import the modules here in a thread.
"""

LABEL = "Continue with ChatGPT"
SIGN_IN = f"Run `acp-agent setup` and pick “{LABEL}”"
