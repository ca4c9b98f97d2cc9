/** Signing in happens outside the editor's process; a restart then picks up the result. */

import * as vscode from "vscode";
import type { Chat } from "./chat";

/** VS Code closes a terminal as soon as its program ends, and with it the error. */
const STAYS_OPEN = `"$@" || { printf '\\nSet-up did not finish. Press Enter to close.'; read -r _; }`;

export async function signIn(chat: Chat, methodId: string): Promise<void> {
  const method = chat.problem?.methods?.find(({ id }) => id === methodId);
  if (method && "type" in method) {
    const { command, cwd, env } = chat.launch;
    const terminal = vscode.window.createTerminal({
      name: "acp-agent",
      shellPath: "/bin/sh",
      shellArgs: ["-c", STAYS_OPEN, "sh", ...command, ...(method.args ?? [])],
      env: { ...env, ...method.env },
      cwd,
    });
    terminal.show();
    await closing(terminal);
  }
  await chat.restart();
}

function closing(terminal: vscode.Terminal): Promise<void> {
  return new Promise((resolve) => {
    const listener = vscode.window.onDidCloseTerminal((closed) => {
      if (closed !== terminal) return;
      listener.dispose();
      resolve();
    });
  });
}
