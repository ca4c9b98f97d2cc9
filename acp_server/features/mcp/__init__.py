"""MCP servers, and their tools as ours.

Invariant: no server can hold up or bring down a session. The SDK is imported in a thread, by
`connection.py` and `sign_in.py` alone, and only once a server is configured.
"""
