"""The macOS sandbox: a Seatbelt profile for `sandbox-exec`.

Written from its documentation, and not yet run.
"""

from pathlib import Path

from msgspec.structs import replace

from acp_server.processes.running import Launch
from acp_server.sandbox.bounds import Bounds

PROGRAM = "/usr/bin/sandbox-exec"

_BASE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read* ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow user-preference-read)
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.bsd.dirhelper"))
(allow file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(allow network-bind network-outbound (subpath (param "TEMP")))"""

_NETWORK = """(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow system-socket)
(allow mach-lookup
  (global-name "com.apple.trustd.agent")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))"""

_WRITABLE = "(allow file-read* file-write* {0})"
_READABLE = "(allow file-read* {0}) (deny file-write* {0})"
_HIDDEN = "(deny file-read* file-write* {0})"


def confine(launch: Launch, bounds: Bounds) -> Launch:
    """Wrap a command in `sandbox-exec`.

    Paths go in as parameters, so that no name can be read as part of the profile.
    """
    places = [(path, _WRITABLE) for path in (bounds.temp, *bounds.writable)]
    places += [(path, _READABLE) for path in bounds.readable]
    places += [(path, _HIDDEN) for path in bounds.hidden]
    rules = [_BASE, *([_NETWORK] if bounds.network else [])]
    parameters: dict[str, Path] = {"TEMP": bounds.temp}
    # The last rule that matches wins.
    for number, (path, rule) in enumerate(sorted(places, key=lambda each: len(each[0].parts))):
        parameters[f"P{number}"] = path
        rules.append(rule.format(f'(subpath (param "P{number}"))'))
    defined = (f"-D{name}={path}" for name, path in parameters.items())
    return replace(launch, argv=(PROGRAM, "-p", "\n".join(rules), *defined, "--", *launch.argv))
