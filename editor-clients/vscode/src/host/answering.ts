/** Bringing a question to the user's eyes, and the commands that answer it. */

import * as vscode from "vscode";
import type { Chats, Waiting } from "./chats";
import { PROPOSAL } from "./drafts";
import { nearest } from "./hunks";
import { pickHunks } from "./pickers";
import { Permission, type Question, readingMs } from "./questions";
import type { Sidebar } from "./sidebar";

const TYPING_PAUSE_MS = 10_000;

export class Answering {
  private typedAt = 0;

  constructor(
    private readonly chats: Chats,
    private readonly sidebar: Sidebar,
  ) {}

  /** A proposal must not take the place of the editor in which the user is typing. */
  watchTyping(): vscode.Disposable {
    return vscode.Disposable.from(
      vscode.window.onDidChangeTextEditorSelection(({ kind, textEditor }) => {
        const typed = kind === vscode.TextEditorSelectionChangeKind.Keyboard;
        if (typed && textEditor.document.uri.scheme !== PROPOSAL) this.typedAt = Date.now();
      }),
      this.sidebar.onMessage(({ type }) => {
        if (type !== "drawn") this.typedAt = 0;
      }),
    );
  }

  /** It takes no focus: a key meant for something else must not answer or amend. */
  async announce({ chat, question }: Waiting): Promise<void> {
    const settings = vscode.workspace.getConfiguration("acp-agent");
    const inView = this.sidebar.visible && chat === this.chats.current;
    if (question.proposal && inView && settings.get("openProposals")) {
      const typing = Date.now() - this.typedAt < TYPING_PAUSE_MS;
      const viewColumn = typing ? vscode.ViewColumn.Beside : vscode.ViewColumn.Active;
      await question.proposal.open({ preserveFocus: true, viewColumn });
    }
    if (inView) return;
    // A notification runs the command links in its text, so it names neither file nor command.
    const what = question.proposal ? "proposes an edit" : "has a question";
    if (await vscode.window.showWarningMessage(`acp-agent ${what}.`, "Show")) await this.show();
  }

  /** Keep the user's work on each proposal, and note which question has come into view. */
  render(): void {
    for (const { question } of this.chats.waiting) question.proposal?.remember();
    const first = this.chats.current?.questions[0];
    if (first instanceof Permission && first.drawn && this.sidebar.visible) this.shown(first);
    for (const { document } of vscode.window.visibleTextEditors) {
      this.shown(this.inEditor(document.uri)?.question);
    }
  }

  async show(): Promise<void> {
    const waiting = this.target() ?? this.chats.waiting[0];
    this.chats.choose(waiting?.chat);
    await this.sidebar.focus(waiting ? "question" : "composer");
    await waiting?.question.proposal?.open({ preserveFocus: true });
  }

  async decide(kind: "allow_once" | "reject_once", uri?: vscode.Uri): Promise<void> {
    const question = this.target(uri)?.question;
    const option = question instanceof Permission && question.firstOption(kind);
    if (!question && !uri) return;
    if (!option || !(this.inEditor(uri) || this.sidebar.visible)) return this.show();
    this.answerIfRead(question, option);
  }

  /** The next card takes the last one's place, so the second click of two would answer it. */
  clicked(question: Permission, option: string): void {
    this.shown(question);
    this.answerIfRead(question, option);
  }

  private answerIfRead(question: Permission, option: string): void {
    if (question.seen) {
      question.answer(option);
      return;
    }
    vscode.window.setStatusBarMessage("acp-agent: this is a new question. Read it first.", 3_000);
    // The wait starts again, so that a key that is held down answers only once.
    if (question.shownAt !== undefined) this.startReading(question);
  }

  async rejectWithReason(uri?: vscode.Uri): Promise<void> {
    const question = this.target(uri)?.question;
    const option = question instanceof Permission && question.firstOption("reject_once");
    if (!option) return this.show();
    const reason = await vscode.window.showInputBox({
      title: "Reject",
      placeHolder: "Tell the model why, or what to do instead (optional)",
      value: question.note,
      ignoreFocusOut: true,
    });
    if (reason !== undefined) question.answer(option, reason);
  }

  async toggleHunk(uri?: vscode.Uri): Promise<void> {
    const proposal = this.inEditor(uri)?.question.proposal;
    const editor = vscode.window.visibleTextEditors.find(
      ({ document }) => `${document.uri}` === `${proposal?.modified}`,
    );
    if (editor) await proposal?.toggle(nearest(proposal.choices, editor.selection.active.line));
    this.chats.changed();
  }

  async chooseHunks(uri?: vscode.Uri): Promise<void> {
    const proposal = this.target(uri)?.question.proposal;
    if (proposal) await pickHunks(proposal);
    this.chats.changed();
  }

  private shown(question: Question | undefined): void {
    if (question instanceof Permission && question.shownAt === undefined) {
      this.startReading(question);
    }
  }

  private startReading(question: Permission): void {
    question.shownAt = Date.now();
    setTimeout(() => this.chats.changed(), readingMs());
  }

  /** A title-bar button names its diff, and must answer for no other. */
  private target(uri?: vscode.Uri): Waiting | undefined {
    const shown = this.inEditor(uri);
    return uri ? shown : (shown ?? this.chats.waiting.find((w) => w.chat === this.chats.current));
  }

  private inEditor(uri = vscode.window.activeTextEditor?.document.uri): Waiting | undefined {
    return uri && this.chats.waiting.find(({ question }) => question.proposal?.shows(uri));
  }
}
