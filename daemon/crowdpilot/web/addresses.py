"""Where the two sites listen, and the addresses that lead to them."""

import errno
import re
import socket
from ipaddress import ip_address

import psutil

from crowdpilot import sdk


def listen(host: str, port: int, option: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise sdk.InputError(
                f"Port {port} is in use. Choose another with {option}. If `crowdpilot serve` is "
                "using it, `crowdpilot submit FILE` adds a campaign there."
            ) from None
        raise sdk.InputError(f"Cannot listen on {host}, port {port}: {error}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ip_address(host).is_unspecified:
        host = _lan_address() if listener.family == socket.AF_INET else socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def checked_public_url(url: str) -> str:
    if not re.fullmatch(
        r"https?://([A-Za-z0-9.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[\w./~-]*)?", url, re.ASCII
    ):
        raise sdk.InputError(
            f"--public-url is {url!r}. Write it like https://crowd.example.org, with no query."
        )
    return url.rstrip("/")


def _lan_address() -> str:
    """This machine's likeliest address on its network. Container bridges are mostly in 172."""
    is_up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    found = [
        each.address
        for name, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if name in is_up and each.family == socket.AF_INET
    ]
    order = ("127.", "169.254.", "172.")
    return min(found, key=lambda it: [it.startswith(each) for each in order], default="127.0.0.1")
