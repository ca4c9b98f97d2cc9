/** The chat's webview. It holds no state of its own, so it can be closed at any moment. */

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import { BLANK, type FromView, type ToView, type ViewState } from "../common/state";
import { count, inert } from "../common/text";
import type { Chat } from "./chat";
import type { Chats } from "./chats";
import { valuesOf } from "./pickers";
import { attachmentName, type Transcript } from "./transcript";

export const VIEW = "acp-agent.chat";

export class Sidebar implements vscode.WebviewViewProvider {
  private view: vscode.WebviewView | undefined;
  private listening = false;
  private held: ToView[] = [];
  private shown: Transcript | undefined;
  private readonly messages = new vscode.EventEmitter<FromView>();
  readonly onMessage = this.messages.event;

  constructor(
    private readonly files: vscode.Uri,
    private readonly chats: Chats,
  ) {}

  get visible(): boolean {
    return this.view?.visible ?? false;
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    this.view = view;
    view.webview.options = { enableScripts: true, localResourceRoots: [this.files] };
    view.webview.html = page(view.webview, this.files);
    view.webview.onDidReceiveMessage((message: FromView) => {
      if (message.type === "ready") this.greet();
      else this.messages.fire(message);
    });
    view.onDidChangeVisibility(() => this.chats.changed());
    view.onDidDispose(() => {
      this.view = undefined;
      this.listening = false;
    });
  }

  async focus(target: "composer" | "question"): Promise<void> {
    await vscode.commands.executeCommand(`${VIEW}.focus`);
    this.render();
    this.post({ type: "focus", target });
  }

  post(message: ToView): void {
    if (this.listening) void this.view?.webview.postMessage(message);
    else this.held.push(message);
  }

  render(): void {
    if (!this.view || !this.listening) return;
    const chat = this.chats.current;
    void chat?.ready();
    const transcript = chat?.transcript;
    const items = transcript?.items ?? [];
    const recent = transcript?.takeChanged() ?? [];
    const changed = transcript === this.shown ? recent : [...items.entries()];
    this.shown = transcript;
    const state = chat ? this.stateOf(chat) : { ...BLANK, problem: this.chats.obstacle };
    this.post({ type: "state", state, length: items.length, changed });
    const waiting = this.chats.waiting.length;
    this.view.badge = { value: waiting, tooltip: waiting ? count(waiting, "question") : "" };
    this.view.title = inert(transcript?.title ?? "");
  }

  private greet(): void {
    this.listening = true;
    this.shown = undefined;
    this.render();
    for (const message of this.held.splice(0)) this.post(message);
  }

  private stateOf(chat: Chat): ViewState {
    const { plan, tasks, commands, usage, options } = chat.transcript;
    return {
      folder: this.chats.folders.length > 1 ? chat.folder.name : undefined,
      starting: chat.starting,
      busy: chat.busy,
      problem: chat.problem,
      questions: chat.questions.map((question) => question.view),
      questionsElsewhere: this.chats.waiting.length - chat.questions.length,
      attachments: chat.attachments.map(attachmentName),
      selectors: options
        .filter((option) => option.type === "select")
        .map((option) => {
          const chosen = valuesOf(option).find(({ value }) => value === option.currentValue);
          return { id: option.id, name: option.name, value: chosen?.name ?? option.currentValue };
        }),
      plan,
      tasks,
      commands,
      usage,
    };
  }
}

/** The policy allows our script, style and font, and no image or connection at all. */
function page(webview: vscode.Webview, files: vscode.Uri): string {
  const nonce = randomUUID();
  const address = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(files, name));
  const policy = [
    "default-src 'none'",
    `script-src 'nonce-${nonce}'`,
    `style-src ${webview.cspSource}`,
    `font-src ${webview.cspSource}`,
    "form-action 'none'",
    "base-uri 'none'",
  ];
  return `<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
<link rel="stylesheet" href="${address("view.css")}">
</head>
<body><div id="app"></div><script nonce="${nonce}" src="${address("view.js")}"></script></body>
</html>`;
}
