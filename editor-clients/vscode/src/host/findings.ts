/** Shows the findings of the chat's latest `/review` in the Problems panel. */

import { resolve } from "node:path";
import * as vscode from "vscode";
import type { Chats } from "./chats";

export class Findings implements vscode.Disposable {
  private readonly problems = vscode.languages.createDiagnosticCollection("acp-agent");
  private shown: unknown;

  constructor(private readonly chats: Chats) {}

  render(): void {
    const chat = this.chats.current;
    const last = chat?.transcript.items.findLast(
      (item) => item.type === "verdict" && item.verdict.findings,
    );
    const findings = last?.type === "verdict" ? last.verdict.findings : undefined;
    if (findings === this.shown) return;
    this.shown = findings;
    this.problems.clear();
    if (!chat) return;
    for (const { path, line, message, status } of findings ?? []) {
      const { Error: error, Warning: warning } = vscode.DiagnosticSeverity;
      const range = new vscode.Range(line - 1, 0, line - 1, 1e9);
      const problem = new vscode.Diagnostic(
        range,
        message,
        status === "confirmed" ? error : warning,
      );
      Object.assign(problem, { source: "review", code: status });
      const uri = vscode.Uri.file(resolve(chat.folder.uri.fsPath, path));
      this.problems.set(uri, [...(this.problems.get(uri) ?? []), problem]);
    }
  }

  dispose(): void {
    this.problems.dispose();
  }
}
