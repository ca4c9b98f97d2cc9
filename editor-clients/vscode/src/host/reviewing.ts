/** A turn's review in the multi-file diff editor, and taking back a file or a hunk from there. */

import { basename } from "node:path";
import * as vscode from "vscode";
import type { Review, ReviewFile } from "../common/review";
import { inert } from "../common/text";
import type { Chat } from "./chat";
import type { Chats } from "./chats";
import { type Drafts, SNAPSHOT } from "./drafts";
import { closest } from "./hunks";
import { openFile, openTest } from "./navigation";

const TITLE = "Review of the turn";
const REFRESH_MS = 700;
const run = vscode.commands.executeCommand;

export class Reviewing {
  /** The review in the multi-file diff. Its tab cannot be changed, only opened again. */
  private shown: { chat: Chat; review: Review } | undefined;
  private visited = { verdict: "", tests: 0 };
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly chats: Chats,
    private readonly drafts: Drafts,
  ) {}

  /** Typing moves the lines that a review names, and belongs on both of its sides. */
  watchTyping(): vscode.Disposable {
    return vscode.workspace.onDidChangeTextDocument(({ document: { uri } }) => {
      const chat = this.chats.current;
      const { files = [], unrun = [] } = chat?.review ?? {};
      if (uri.scheme !== "file" || chat?.busy) return;
      if (![...files, ...unrun].some(({ path }) => path === uri.fsPath)) return;
      clearTimeout(this.timer);
      this.timer = setTimeout(() => chat?.refreshReview(), REFRESH_MS);
    });
  }

  /** Keep the left sides of the open review in step with the daemon's. */
  render(): void {
    const { shown } = this;
    const latest = shown?.chat.review;
    if (!shown || !latest || latest === shown.review || latest.turn !== shown.review.turn) return;
    shown.review = latest;
    for (const file of latest.files) this.sides(latest, file);
  }

  async open(chat: Chat, turn?: string): Promise<void> {
    const review = await chat.fetchReview(turn);
    const texts = review.files.filter(isText);
    await vscode.window.tabGroups.close(reviewTabs().filter(({ isDirty }) => !isDirty));
    if (!texts.length) return tell("There is no changed text to review.");
    this.shown = { chat, review };
    const rows = texts.map((file) => [vscode.Uri.file(file.path), ...this.sides(review, file)]);
    await run("vscode.changes", TITLE, rows);
    await run("workbench.action.keepEditor"); // Or the next file opened would take its place.
  }

  async openFile(chat: Chat, turn: string, name: string): Promise<void> {
    const review = await chat.fetchReview(turn);
    const file = review.files.find((each) => each.name === name);
    if (!file) return tell("Nothing of that turn's change is left in this file.");
    if (!isText(file) && file.status === "deleted") return tell("That file was not text.");
    if (!isText(file)) return void (await run("vscode.open", vscode.Uri.file(file.path)));
    const sides = this.sides(review, file).map((uri) => uri ?? this.drafts.snapshot(file.path, ""));
    await run("vscode.diff", ...sides, `${inert(basename(name))} (${file.status} in that turn)`);
  }

  async takeBack(chat: Chat, turn: string | null, path: string, hunk?: string): Promise<void> {
    const review = await chat.takeBack(turn, path, hunk);
    const listed = review.files.some((file) => file.path === path);
    if (!this.shown || this.shown.review.turn !== review.turn || !reviewTabs().length) return;
    if (!listed) await this.open(chat, review.turn ?? undefined);
  }

  /** It acts on the review in the active tab; in any other editor, on the last turn's. */
  async takeBackAtCursor(what: "hunk" | "file"): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    const uri = editor?.document.uri;
    const shown = inReview() ? this.shown : undefined;
    const chat = shown?.chat ?? this.chats.at(uri?.with({ scheme: "file", query: "" }));
    const review = await chat?.fetchReview(shown?.review.turn ?? undefined);
    const file = review?.files.find(({ path }) => path === uri?.fsPath);
    if (!(editor && chat && review && file)) return tell("Put the cursor in a changed file first.");
    const spans = file.hunks.map(({ oldStart, oldLines, newStart, newLines }) =>
      uri?.scheme === SNAPSHOT
        ? { first: oldStart - 1, length: oldLines }
        : { first: newStart - 1, length: newLines },
    );
    const hunk = file.hunks[closest(spans, editor.selection.active.line)];
    await this.takeBack(chat, review.turn, file.path, what === "hunk" ? hunk?.id : undefined);
  }

  async nextFailure(chat: Chat): Promise<void> {
    const { failures, verdictId } = await chat.fetchReview();
    if (this.visited.verdict !== verdictId) this.visited = { verdict: verdictId ?? "", tests: 0 };
    const failure = failures[this.visited.tests++ % failures.length];
    if (failure?.path && failure.line) await openFile(chat, failure.path, failure.line);
    else if (failure) await openTest(chat, failure.test);
  }

  /** The right side is the file itself, so that it can be edited and shows the gutter's marks. */
  private sides({ turn }: Review, file: ReviewFile): (vscode.Uri | undefined)[] {
    const { path, before, after } = file;
    return [
      before === null ? undefined : this.drafts.snapshot(path, before, turn ?? ""),
      after === null ? undefined : vscode.Uri.file(path),
    ];
  }
}

export function inReview(): boolean {
  return reviewTabs().some((tab) => tab.isActive && tab.group.isActive);
}

/** The API names no type for a multi-file diff's tab, and VS Code adds a count to its label. */
function reviewTabs(): vscode.Tab[] {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  return tabs.filter(
    (tab) => tab.label.startsWith(TITLE) && !(tab.input instanceof vscode.TabInputText),
  );
}

function isText({ before, after }: ReviewFile): boolean {
  return before !== null || after !== null;
}

function tell(words: string): void {
  void vscode.window.showInformationMessage(words);
}
