"""HTTP clients that follow the environment's proxies and certificates, or say why they cannot."""

import os
import ssl
import urllib.request
from collections.abc import Callable
from functools import partial
from urllib.parse import urlsplit

import httpx2

from radar.errors import RadarError
from radar.secrets import scrub


def clients_for(url: str) -> Callable[..., httpx2.AsyncClient]:
    """`httpx2.AsyncClient`, set up for one address. A setting that it does not need cannot fail."""
    address = urlsplit(url)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if address.scheme == "https":
        try:
            tls = httpx2.create_ssl_context()
        except OSError as error:
            raise RadarError(
                f"The certificates in SSL_CERT_FILE ({os.environ.get('SSL_CERT_FILE')}) cannot be "
                f"read: {error}. Mend the variable, or unset it."
            ) from None
    direct = urllib.request.proxy_bypass(address.netloc.rpartition("@")[2])
    client = partial(httpx2.AsyncClient, verify=tls, trust_env=not direct)
    try:
        client()
    except (ImportError, ValueError, OSError, httpx2.InvalidURL) as error:
        raise RadarError(
            "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used. Mend it, or add "
            f"{address.hostname} to NO_PROXY. {scrub(str(error))}"
        ) from None
    return client
