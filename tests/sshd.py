"""A real OpenSSH server on loopback. It admits the present user with a key of its own, into a home of its own."""

import getpass
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import asyncssh
import psutil

from hfr_celery.processes import ProcessGroup
from tests.sites import free_ports
from tests.waiting import wait_until

PROGRAM = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")


def write_key(path, kind="ssh-ed25519"):
    key = asyncssh.generate_private_key(kind)
    key.write_private_key(path)
    path.chmod(0o600)
    return key


class Sshd:
    """`options` are those of sshd_config. `shell` stands in for the login shell, which only root could change."""

    host, username = "127.0.0.1", getpass.getuser()

    def __init__(self, folder, shell=None, ports=1, **options):
        self.folder, self.home, self.key_file = folder, folder / "home", folder / "user_key"
        self.home.mkdir(parents=True)
        self.ports = free_ports(ports)
        self.port = self.ports[0]
        self.host_key = write_key(folder / "host_key")
        write_key(self.key_file).write_public_key(folder / "authorized_keys")
        self.options = {
            "ListenAddress": self.host,
            "HostKey": folder / "host_key",
            "AuthorizedKeysFile": folder / "authorized_keys",
            "SetEnv": f"HOME={self.home}",
            "PidFile": "none",
            **dict.fromkeys(("StrictModes", "PermitUserRC", "PasswordAuthentication", "UseDNS"), "no"),
            "KbdInteractiveAuthentication": "no",
            **({"ForceCommand": f'exec {shutil.which(shell)} -c "$SSH_ORIGINAL_COMMAND"'} if shell else {}),
            **options,
        }
        self._server = None

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def logins(self):
        return self.log.count("Accepted publickey")

    @property
    def login(self):
        """As a topology file has it."""
        return {"host": self.host, "port": self.port, "username": self.username, "priv_key": self.key_file.read_text()}

    def start(self):
        assert PROGRAM, "there is no sshd; scripts/get-sshd installs it"
        if os.getuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # root's sshd wants it, and only the system's service makes it
        lines = [*(f"Port {port}" for port in self.ports), *(f"{key} {value}" for key, value in self.options.items())]
        (self.folder / "config").write_text("\n".join(lines) + "\n")
        command = [PROGRAM, "-D", "-e", "-f", str(self.folder / "config")]
        # From 9.8 on, sshd shuts out an address after a few failed logins.
        if subprocess.run([*command, "-t", "-oPerSourcePenalties=no"], capture_output=True).returncode == 0:
            command.append("-oPerSourcePenalties=no")
        with (self.folder / "log").open("wb") as log:
            self._server = ProcessGroup(command, stderr=log)
        wait_until(lambda: self.log.count("Server listening") == len(self.ports) or self._server.process.poll())
        assert self._server.process.poll() is None, self.log
        return self

    def stop(self):
        """Ends the sessions too, as switching the host off does."""
        if self._server:
            family = psutil.Process(self._server.process.pid).children(recursive=True)
            self._server.reap()
            self._server = None
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.kill()

    def change_host_key(self):
        self.stop()
        self.host_key = write_key(self.folder / "host_key")
        self.start()
