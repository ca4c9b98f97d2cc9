/**
 * One proposed edit in the diff editor, where its right side can be changed.
 *
 * Invariant: the real file is never touched here; the daemon writes what the user accepts. What
 * the user has typed is kept until they answer, also if the same question comes from a new daemon.
 */

import { basename } from "node:path";
import type * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import type { DiffPreview } from "../common/state";
import { inert } from "../common/text";
import { applyChange, isUnsaved, withLf } from "./buffers";
import { type Drafts, PROPOSAL, tabsShowing } from "./drafts";
import { type Choice, choices, compose, type Hunk, hunksBetween, preview, toggled } from "./hunks";

interface Work {
  text: string;
  offered: Hunk[];
}

/** A question that is asked again has the same tab, which must have closed before it opens. */
let closing: Promise<unknown> = Promise.resolve();

export class Proposal {
  readonly original: vscode.Uri;
  readonly modified: vscode.Uri;
  private readonly before: string;
  private readonly proposed: string;
  /** The hunks that can be ticked: the model's, or the user's version of one that they unticked. */
  private offered: Hunk[];
  private known: { text: string; choices: Choice[] } | undefined;
  private remembered: string;
  private opening: Thenable<unknown> | undefined;

  constructor(
    private readonly drafts: Drafts,
    private readonly diff: acp.Diff,
    private readonly name: string,
    call: string,
  ) {
    this.before = withLf(diff.oldText ?? "");
    this.proposed = withLf(diff.newText);
    const identity = [call, this.before, this.proposed];
    this.original = drafts.snapshot(diff.path, this.before, ...identity);
    this.modified = drafts.uri(PROPOSAL, diff.path, ...identity);
    const work = drafts.kept<Work>(this.modified);
    this.offered = work?.offered ?? hunksBetween(this.before, this.proposed);
    this.remembered = work?.text ?? this.proposed;
    if (!this.unsaved) drafts.set(this.modified, this.remembered);
  }

  /** The file as the user left it, if that differs from the proposal. */
  get amended(): string | undefined {
    const { text } = this;
    return text === this.proposed ? undefined : text;
  }

  get choices(): Choice[] {
    const { text } = this;
    if (this.known?.text !== text) {
      this.known = { text, choices: choices(this.before, text, this.offered) };
    }
    return this.known.choices;
  }

  get preview(): DiffPreview {
    return preview(this.name, this.before, this.choices);
  }

  shows(uri: vscode.Uri): boolean {
    return [this.original, this.modified].some((own) => own.toString() === uri.toString());
  }

  async open(options: { preserveFocus: boolean; viewColumn?: vscode.ViewColumn }): Promise<void> {
    const what = this.diff.oldText == null ? "new file" : "proposed";
    const title = `${inert(basename(this.diff.path))} (${what})`;
    const line = this.choices[0]?.start ?? 0;
    const shown = { ...options, preview: false, selection: new vscode.Range(line, 0, line, 0) };
    const sides = [this.original, this.modified];
    const open = () => vscode.commands.executeCommand("vscode.diff", ...sides, title, shown);
    this.opening = closing.then(open).then(() => this.closeLoneSides());
    await this.opening;
  }

  async toggle(index: number): Promise<void> {
    await this.take(toggled(this.choices, index));
  }

  async take(chosen: Choice[]): Promise<void> {
    const text = compose(this.before, chosen);
    this.offered = chosen;
    // A saved proposal stays saved, so that closing its tab asks nothing.
    if (this.unsaved) await applyChange(this.unsaved, this.text, text);
    else this.drafts.set(this.modified, text);
  }

  remember(): void {
    const { text, offered } = this;
    if (text !== this.remembered) this.drafts.keep(this.modified, { text, offered } satisfies Work);
    this.remembered = text;
  }

  /** Without an answer the question may come again, so the user's work on it stays. */
  close(answered: boolean): void {
    this.remember();
    const close = async () => {
      await this.unsaved?.save();
      await vscode.window.tabGroups.close(
        tabsShowing((uri) => this.shows(uri)),
        true,
      );
      for (const side of answered ? [this.original, this.modified] : []) this.drafts.forget(side);
    };
    closing = Promise.allSettled([closing, this.opening])
      .then(close)
      .catch(() => {}); // The window is closing.
  }

  /** After a reload, VS Code restores an unsaved right side in a tab of its own. */
  private async closeLoneSides(): Promise<void> {
    const lone = () =>
      tabsShowing((uri) => this.shows(uri)).filter(
        ({ input }) => input instanceof vscode.TabInputText,
      );
    if (lone().length === 0) return;
    await this.unsaved?.save();
    await vscode.window.tabGroups.close(lone(), true);
  }

  private get unsaved(): vscode.TextDocument | undefined {
    return vscode.workspace.textDocuments.find((each) => this.shows(each.uri) && isUnsaved(each));
  }

  private get text(): string {
    return withLf(this.unsaved?.getText() ?? this.drafts.text(this.modified) ?? this.proposed);
  }
}
