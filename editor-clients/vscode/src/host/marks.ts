/** Marks in the gutter for the changed lines that no test ran. */

import * as vscode from "vscode";
import type { Chats } from "./chats";

export class Marks implements vscode.Disposable {
  private readonly unrun: vscode.TextEditorDecorationType;
  private readonly drawn = new WeakMap<vscode.TextEditor, unknown[]>();

  constructor(
    media: vscode.Uri,
    private readonly chats: Chats,
  ) {
    this.unrun = vscode.window.createTextEditorDecorationType({
      gutterIconPath: vscode.Uri.joinPath(media, "unrun.svg"),
      overviewRulerColor: new vscode.ThemeColor("editorOverviewRuler.warningForeground"),
      rangeBehavior: vscode.DecorationRangeBehavior.ClosedClosed,
    });
  }

  /** An editor moves its marks as the user types, so it is drawn only for a new review or file. */
  render(): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const { document } = editor;
      const review = this.chats.at(document.uri)?.review;
      const [lastReview, lastDocument] = this.drawn.get(editor) ?? [];
      if (lastReview === review && lastDocument === document) continue;
      this.drawn.set(editor, [review, document]);
      const marks = (review?.unrun ?? [])
        .filter(({ path }) => document.uri.scheme === "file" && path === document.uri.fsPath)
        .map(({ start, end }) => ({
          range: document.validateRange(new vscode.Range(start - 1, 0, end - 1, 1e9)),
          hoverMessage: "No passing test ran this changed line.",
        }));
      editor.setDecorations(this.unrun, marks);
    }
  }

  dispose(): void {
    this.unrun.dispose();
  }
}
