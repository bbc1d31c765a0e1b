"""`serve`."""

import socket
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from graftmt.api.inputs import Specs, listed
from graftmt.errors import GraftError
from graftmt.progress import say
from graftmt.server.catalog import Catalog
from graftmt.settings import HOST, PORT


def serve(
    models: str | Path | Iterable[str | Path],
    *,
    host: str = HOST,
    port: int = PORT,
    api_key: str | None = None,
    allow_origin: Specs = (),
    device: str | None = None,
) -> None:
    """Serve LibreTranslate's protocol and a page, until interrupted. Port 0 takes a free one."""
    if not all(map(find_spec, ("fastapi", "uvicorn", "python_multipart"))):
        raise GraftError("serve needs an extra. Install it: pip install 'graftmt[serve]'.")
    if api_key == "":  # As from a shell variable that is not set.
        raise GraftError("The API key is empty. Give one, or leave --api-key out.")
    import uvicorn

    from graftmt.server.app import is_loopback, make_app

    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise GraftError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port."
        ) from error
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        catalog = Catalog([models] if isinstance(models, str | Path) else list(models), device)
        origins = [origin.rstrip("/") for origin in listed(allow_origin)]
        app = make_app(catalog, api_key, origins, is_loopback(host))
        if not is_loopback(host) and api_key is None:
            say("Anyone who can reach this port can translate. --api-key would limit that.")
        say(f"Serving on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        # An access log would hold the text and the key of clients that send them in the query.
        uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])
