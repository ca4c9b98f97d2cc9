"""The macOS sandbox: a Seatbelt profile for `sandbox-exec`.

Written from its documentation, and not yet run.
"""

import os
from pathlib import Path

from msgspec.structs import replace

from acp_server.core.places import within
from acp_server.processes.running import Launch
from acp_server.sandbox.bounds import Bounds

PROGRAM = "/usr/bin/sandbox-exec"
PROGRAMS = Path(__file__).with_name("macos_programs")  # In place of those that fail in a sandbox.

# Listed, because kern.procargs2 would show other processes' environments, and the keys in them.
_SYSCTL_GROUPS = (
    "hw.",
    "machdep.",
    "kern.os",
    "kern.proc.pid.",
    "kern.proc.pgrp.",
    "net.routetable.",
)
_SYSCTL_NAMES = (
    *("kern.argmax", "kern.boottime", "kern.hostname", "kern.maxfiles", "kern.maxfilesperproc"),
    *("kern.maxproc", "kern.ngroups", "kern.secure_kernel", "kern.usrstack64", "kern.version"),
    *("sysctl.proc_cputype", "sysctl.proc_translated", "vm.loadavg"),
)
_SYSCTL = " ".join(
    [f'(sysctl-name-prefix "{group}")' for group in _SYSCTL_GROUPS]
    + [f'(sysctl-name "{name}")' for name in _SYSCTL_NAMES]
)

_BASE = f"""(version 1)
(deny default)
(allow process-exec process-fork file-read* ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read {_SYSCTL})
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow user-preference-read)
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.PowerManagement.control")
  (global-name "com.apple.cfprefsd.daemon")
  (global-name "com.apple.cfprefsd.agent")
  (local-name "com.apple.cfprefsd.agent")
  (global-name "com.apple.bsd.dirhelper"))
(allow file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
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
    for number, path in enumerate(_holding_protected(bounds)):
        parameters[f"A{number}"] = path
        rules.append(f'(deny file-write-unlink file-write-create (literal (param "A{number}")))')
    defined = (f"-D{name}={path}" for name, path in parameters.items())
    argv = (PROGRAM, "-p", "\n".join(rules), *defined, "--", *launch.argv)
    search = f"{PROGRAMS}{os.pathsep}{launch.env.get('PATH', os.defpath)}"
    return replace(launch, argv=argv, env={**launch.env, "PATH": search})


def _holding_protected(bounds: Bounds) -> list[Path]:
    """The writable folders above a protected path. Renaming one would free that path."""
    above = {folder for path in (*bounds.readable, *bounds.hidden) for folder in path.parents}
    return sorted(folder for folder in above if within(folder, (bounds.temp, *bounds.writable)))
