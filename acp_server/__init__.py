"""acp-agent: a coding agent that editors start like a language server.

The Python API is private. The commands, settings, protocol and stored formats are public.
"""

__version__ = "0.2.0"
