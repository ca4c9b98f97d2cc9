"""A stand-in for OpenAI's sign-in service, which holds its client to the published flow."""

import base64
import hashlib
import time
from urllib.parse import parse_qsl, urlencode

from joserfc import jwt
from joserfc.jwk import RSAKey

from tests.rig.steps import fails

RESOURCE = "https://api.openai.com/v1"
CLIENT = "oaiapp_issued"


class Issuer:
    """Adds the service's routes to a scripted server. Each refresh token works once."""

    def __init__(self, server):
        self.origin = origin = server.origin
        self.key = self.signing_key = RSAKey.generate_key(2048)
        self.claims, self.scope = {}, None  # Set them to spoil what is issued.
        self.authorizations, self.revoked = [], []
        self.issued = 0
        names = ("authorization_endpoint", "token_endpoint", "revocation_endpoint", "jwks_uri")
        answers = (self._authorize, self._token, self._revoke, {"keys": [self.key.as_dict(False)]})
        server.routes["/.well-known/openid-configuration"] = {n: f"{origin}/{n}" for n in names}
        server.routes |= {f"/{name}": answer for name, answer in zip(names, answers, strict=True)}

    @property
    def access_token(self):
        return f"access-secret-{self.issued}"

    @property
    def refresh_token(self):
        return f"refresh-secret-{self.issued}"

    def _authorize(self, request):
        self.authorizations.append(asked := dict(parse_qsl(request.query)))
        assert (asked["resource"], asked["code_challenge_method"]) == (RESOURCE, "S256")
        assert asked["ext_agent_host_id"]
        back = urlencode({"state": asked["state"], "code": "once", "client_id": CLIENT})
        return fails(302, b"", headers={"Location": f"{asked['redirect_uri']}?{back}"})

    def _token(self, request):
        form, asked = dict(parse_qsl(request.data.decode())), self.authorizations[-1]
        assert (form["client_id"], form["resource"]) == (CLIENT, RESOURCE)
        if form["grant_type"] == "authorization_code":
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            assert base64.urlsafe_b64encode(digest).decode().rstrip("=") == asked["code_challenge"]
            assert (form["code"], form["redirect_uri"]) == ("once", asked["redirect_uri"])
        elif form["refresh_token"] != self.refresh_token:
            return fails(400, {"error": "invalid_grant"})
        self.issued += 1
        claims = {"iss": self.origin, "aud": CLIENT, "nonce": asked["nonce"]}
        claims |= {"exp": int(time.time()) + 600, "email": "user@example.invalid", **self.claims}
        return {
            "token_type": "Bearer",
            "access_token": self.access_token,
            "refresh_token": self.refresh_token,
            "id_token": jwt.encode({"alg": "RS256"}, claims, self.signing_key),
            "scope": self.scope or asked["scope"],
            "expires_in": 3600,
        }

    def _revoke(self, request):
        self.revoked.append(dict(parse_qsl(request.data.decode()))["token"])
        return {}
