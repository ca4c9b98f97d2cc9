"""A real MCP server, on the official SDK: `server.py stdio|http|sse|oauth`.

Over HTTP it listens on a free loopback port, and prints its URL.
"""

import os
import secrets
import socket
import sys
import time

import uvicorn
from mcp.server.auth import provider as auth
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import Context, MCPServer
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken


class Authority:
    """Signs everybody in."""

    def __init__(self):
        self.clients, self.codes, self.tokens = {}, {}, {}
        if port := os.environ.get("CALLBACK_PORT"):
            self.clients["known"] = OAuthClientInformationFull(
                client_id="known",
                redirect_uris=[f"http://localhost:{port}/callback"],
                token_endpoint_auth_method="none",
            )

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex()
        facts = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = auth.AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 600, client_id=client.client_id, **facts
        )
        return auth.construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        token = secrets.token_hex()
        self.tokens[token] = auth.AccessToken(token=token, client_id=client.client_id, scopes=[])
        return OAuthToken(access_token=token)

    async def load_access_token(self, token):
        return self.tokens.get(token)


def build(**options):
    server = MCPServer("shop", instructions="Prices are in cents.", log_level="ERROR", **options)

    @server.tool()
    def add(a: int, b: int = 1) -> str:
        """Add two numbers."""
        return f"sum {a + b}"

    @server.tool()
    def variable(name: str) -> str:
        return os.environ.get(name, "unset")

    @server.tool()
    def crash() -> str:
        os._exit(3)

    @server.tool()
    async def grow(ctx: Context) -> str:
        server.add_tool(lambda: "grown", name="new.tool")
        await ctx.session.send_tool_list_changed()
        return "ok"

    @server.resource("shop://hours")
    def hours() -> str:
        return "nine to five"

    @server.prompt()
    def greet(name: str, tone: str = "warm") -> str:
        return f"Greet {name} in a {tone} way."

    for number in range(int(os.environ.get("MORE_TOOLS", 0))):
        server.add_tool(add, name=f"filler_{number}", description="Does nothing. " * 20)
    return server


def serve(kind):
    listener = socket.create_server(("127.0.0.1", int(os.environ.get("PORT", 0))))
    origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
    url = f"{origin}/{'sse' if kind == 'sse' else 'mcp'}"
    options = {}
    if kind == "oauth":
        options["auth_server_provider"] = Authority()
        options["auth"] = AuthSettings(
            issuer_url=origin,
            resource_server_url=url,
            validate_token_resource=False,
            client_registration_options=ClientRegistrationOptions(
                enabled="CALLBACK_PORT" not in os.environ
            ),
        )
    server = build(**options)
    app = server.sse_app() if kind == "sse" else server.streamable_http_app()
    print(url, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


if __name__ == "__main__":
    build().run() if sys.argv[1] == "stdio" else serve(sys.argv[1])
