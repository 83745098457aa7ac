"""Follows a guide from its page: saves its files, runs its commands and compares what they print."""

import os
import re
import subprocess
from contextlib import ExitStack

from .gateway import LEEWAY, ROOT, wait_for

BLOCK = re.compile(r"(?:Save this as\s`(\S+)`:\n\n)?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def fits(shown, printed):
    """`…` stands for any text, and alone on a line for any lines."""
    parts = re.split("^…\n|…", shown.strip("\n") + "\n", flags=re.MULTILINE)
    return re.fullmatch(".*".join(map(re.escape, parts)), printed.strip("\n") + "\n", re.DOTALL)


class Guide(ExitStack):
    """`changes` are what a reader would replace in the page. `servers` begin the commands that stay."""

    def __init__(self, name, folder, env, changes=None, servers=(), leeway=LEEWAY):
        super().__init__()
        self.page = (ROOT / "docs/guides" / name).read_text("utf-8")
        self.folder, self.changes, self.servers = folder, changes or {}, servers
        programs = folder.parent / "programs"
        programs.mkdir()
        (programs / "leeway").symlink_to(leeway)
        self.env = env | {"PATH": f"{programs}{os.pathsep}{env['PATH']}"}

    def follow(self, *steps):
        """Follows the sections with these numbers. A `sh` block that is no file is not run."""
        for step in steps:
            [text] = re.findall(rf"^## {step}\. .*?(?=^## )", self.page, re.MULTILINE | re.DOTALL)
            for old, new in self.changes.items():
                text = text.replace(old, new)
            for file, language, code in BLOCK.findall(text):
                if file:
                    (self.folder / file).write_text(code, "utf-8")
                elif language == "console":
                    for command, shown in COMMAND.findall(code):
                        act = self.start if command.startswith(self.servers) else self.run
                        act(command, shown)

    def launch(self, command, output):
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, shell=True, cwd=self.folder, env=self.env, **streams)

    def run(self, command, shown):
        process = self.launch(command, subprocess.PIPE)
        printed = process.communicate(timeout=60)[0].decode()
        assert process.returncode == 0 and fits(shown, printed), f"$ {command}\n{printed}"

    def start(self, command, shown):
        log = self.folder.parent / f"{command.split()[0]}.log"
        process = self.enter_context(
            self.launch(f"exec {command}", self.enter_context(log.open("w")))
        )
        self.callback(process.kill)
        wait_for(lambda: fits(shown, log.read_text("utf-8")) or process.poll() is not None)
        assert process.poll() is None, log.read_text("utf-8")
