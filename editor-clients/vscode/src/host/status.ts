/** What shows outside the sidebar: the status bar, and the context that keys and menus test. */

import * as vscode from "vscode";
import { count, label, sentence } from "../common/text";
import type { Chats } from "./chats";
import { inReview } from "./reviewing";

const VERDICT_ICONS: Record<string, string> = { verified: "pass", failed: "error", error: "error" };

export class Status implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem(
    "status",
    vscode.StatusBarAlignment.Right,
  );
  private readonly context = new Map<string, boolean>();

  constructor(private readonly chats: Chats) {
    this.item.name = "acp-agent";
    this.item.show();
  }

  render(): void {
    const chat = this.chats.current;
    const waiting = this.chats.waiting.length > 0;
    const { usage } = chat?.transcript ?? {};
    const [icon, words, colour] = this.appearance();
    this.item.text = `$(${icon}) acp-agent${words && `: ${label(words)}`}`;
    this.item.backgroundColor =
      colour && new vscode.ThemeColor(`statusBarItem.${colour}Background`);
    this.item.command = waiting ? "acp-agent.showQuestion" : "acp-agent.focus";
    const used = usage?.size
      ? ` (context ${Math.round((100 * usage.used) / usage.size)}% full)`
      : "";
    this.item.tooltip = waiting ? "Show the question" : `Open the chat${used}`;
    this.set("waiting", waiting);
    this.set("busy", chat?.busy ?? false);
    this.set("hasBrokenTests", Boolean(chat?.review?.failures.length));
    this.set("hasReview", Boolean(chat?.review?.files.length));
    this.set("inReview", inReview());
    const path = vscode.window.activeTextEditor?.document.uri.fsPath;
    this.set("inChangedFile", chat?.review?.files.some((file) => file.path === path) ?? false);
  }

  dispose(): void {
    this.item.dispose();
  }

  private appearance(): [icon: string, words: string, colour?: "warning" | "error"] {
    const chat = this.chats.current;
    if (this.chats.waiting.length) return ["bell-dot", "waiting for you", "warning"];
    if (chat?.problem)
      return ["warning", chat.sessionId ? "needs a model" : "not running", "error"];
    if (chat?.busy) return ["loading~spin", "working"];
    const tasks = chat?.transcript.tasks.length;
    if (tasks) return ["loading~spin", count(tasks, "background task")];
    const last = chat?.transcript.lastVerdict;
    const outcome = last?.undone || last?.review?.outdated ? undefined : last?.verdict.outcome;
    if (!outcome || outcome === "no_changes") return ["comment-discussion", ""];
    return [VERDICT_ICONS[outcome] ?? "info", sentence(outcome).toLowerCase()];
  }

  private set(key: string, value: boolean): void {
    if (this.context.get(key) === value) return;
    this.context.set(key, value);
    void vscode.commands.executeCommand("setContext", `acp-agent.${key}`, value);
  }
}
