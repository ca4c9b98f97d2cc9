"""`acp-agent completion SHELL`: prints a shell completion script."""

import argparse

from acp_server.cli import COMMANDS, build_parser

SHELLS = ("bash", "zsh", "fish")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "examples:\n"
        "  acp-agent completion bash > ~/.local/share/bash-completion/completions/acp-agent\n"
        "  acp-agent completion zsh > ~/.zfunc/_acp-agent  # A folder in your $fpath.\n"
        "  acp-agent completion fish > ~/.config/fish/completions/acp-agent.fish"
    )
    parser.add_argument("shell", choices=SHELLS, help="the shell to write the script for")


def main(args: argparse.Namespace) -> int:
    import shtab

    print(shtab.complete(build_parser(list(COMMANDS)), args.shell))
    return 0
