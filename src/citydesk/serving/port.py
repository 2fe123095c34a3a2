"""Finds out whether the service can listen, before anything slow is imported or loaded."""

import errno
import os
import socket
from contextlib import ExitStack

from citydesk.errors import CitydeskError

REMEDIES = {
    errno.EADDRINUSE: "Stop the program that has the port, or choose another with --port.",
    errno.EACCES: "Choose a port above 1023 with --port.",
}


def reserve_port(host: str, port: int) -> ExitStack:
    """Holds the port until it is closed. It does not listen, so no caller is kept waiting."""
    held, failures = ExitStack(), []
    try:
        addresses = socket.getaddrinfo(
            host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )
    except (OSError, UnicodeError) as error:
        raise _refusal(host, port, error) from None
    for family, *_, address in set(addresses):
        try:
            _bind(held.enter_context(socket.socket(family)), address)
        except OSError as error:
            failures.append(error)
    # `localhost` may stand for an IPv6 address too, on a machine that has none.
    taken = [error for error in failures if error.errno in REMEDIES]
    if taken or len(failures) == len(set(addresses)):
        held.close()
        raise _refusal(host, port, (taken or failures)[0])
    return held


def listen(host: str, port: int) -> socket.socket:
    """For a server that has to know its address before it loads."""
    try:
        return socket.create_server((host, port))
    except OSError as error:
        error.strerror = os.strerror(error.errno or 0)  # without the address
        raise _refusal(host, port, error) from None


def _bind(listener: socket.socket, address: tuple) -> None:
    if listener.family == socket.AF_INET6:
        listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, True)
    try:
        listener.bind(address)  # exclusively, so that a second start is refused while this loads
    except OSError:
        # The connections of a service that has just ended linger. On Windows they are no obstacle.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        listener.bind(address)


def _refusal(host: str, port: int, error: Exception) -> CitydeskError:
    cause = getattr(error, "strerror", None) or "not a host name"
    remedy = REMEDIES.get(getattr(error, "errno", 0), "Give --host an address of this machine.")
    return CitydeskError(f"Cannot listen on {host}, port {port}: {cause}. {remedy}")
