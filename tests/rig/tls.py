"""Puts a scripted server behind TLS, with an authority of its own."""

import ssl

import trustme


def with_tls(server, ca_file, host="127.0.0.1"):
    """Call it before the server starts. The authority's certificate is written to `ca_file`."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(host).configure_cert(context)
    authority.cert_pem.write_to_path(ca_file)
    server._server.socket = context.wrap_socket(server._server.socket, server_side=True)
    server.url = server.url.replace("http", "https")
    return server
