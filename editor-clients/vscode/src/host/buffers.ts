/**
 * The daemon's reads and writes of open files.
 *
 * Invariant: a buffer ends up with every edit and every keystroke, whichever came first, and an
 * edit is one step of the editor's undo. Where this module refuses, the daemon uses the disk, which
 * keeps the file's exact bytes.
 */

import * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import { hunksBetween, merged } from "./hunks";

const RETRYING_MS = 60_000; // The daemon waits twice as long for an answer.

interface Known {
  /** The text on disk that the buffer grew from. */
  base?: string | undefined;
  /** Its text when the last save began. Typing may go on during a save. */
  saving?: string | undefined;
  /** The unsaved text that the daemon read last, and so makes its next edit for. */
  given?: string | undefined;
  /** What the daemon has just written. It reads that back, and later keystrokes are not its own. */
  written?: string | undefined;
}

export class Buffers {
  private readonly known = new WeakMap<vscode.TextDocument, Known>();

  watch(): vscode.Disposable {
    const opened = (document: vscode.TextDocument) => {
      if (isFile(document) && !isUnsaved(document)) this.about(document).base = textOf(document);
    };
    vscode.workspace.textDocuments.forEach(opened);
    return vscode.Disposable.from(
      vscode.workspace.onDidOpenTextDocument(opened),
      vscode.workspace.onWillSaveTextDocument(({ document }) => {
        this.about(document).saving = textOf(document);
      }),
      vscode.workspace.onDidSaveTextDocument((document) => {
        const known = this.about(document);
        known.base = isUnsaved(document) ? known.saving : textOf(document);
      }),
      // A reload from disk. The first keystroke looks like one, since the dirty flag follows later.
      vscode.workspace.onDidChangeTextDocument(async ({ document }) => {
        const text = isFile(document) && !isUnsaved(document) && textOf(document);
        if (text !== false && text === (await onDisk(document))) this.about(document).base = text;
      }),
    );
  }

  /** A saved buffer holds nothing that the disk lacks, and may lag behind it. */
  async read({ path }: acp.ReadTextFileRequest): Promise<acp.ReadTextFileResponse> {
    const document = openDocument(path);
    if (!document) throw acp.RequestError.resourceNotFound(path);
    await this.catchUp(path);
    const known = this.about(document);
    known.given = isUnsaved(document) ? (known.written ?? document.getText()) : undefined;
    known.written = undefined;
    if (known.given === undefined) throw acp.RequestError.resourceNotFound(path);
    return { content: known.given };
  }

  async write({ path, content }: acp.WriteTextFileRequest): Promise<object> {
    const document = openDocument(path);
    if (!document) throw acp.RequestError.resourceNotFound(path);
    const known = this.about(document);
    const { given } = known;
    const before = given ?? (await onDisk(document));
    // Saving a buffer that has not caught up with the disk would raise a conflict.
    const stale = given === undefined && before !== known.base && before !== textOf(document);
    if (before === undefined || stale) throw acp.RequestError.resourceNotFound(path);
    if (!(await applyChange(document, withLf(before), withLf(content)))) {
      throw acp.RequestError.internalError({ path }, "the editor refused the edit");
    }
    if (given === undefined) await document.save();
    else known.written = content;
    return {};
  }

  /** Bring what has changed on disk into an unsaved buffer, which VS Code does not reload. */
  async catchUp(path: string): Promise<void> {
    const document = openDocument(path);
    if (!(document && isUnsaved(document))) return;
    const known = this.about(document);
    const disk = await onDisk(document);
    const { base } = known;
    if (base === undefined || disk === undefined || disk === base || !isUnsaved(document)) return;
    if (await applyChange(document, base, disk)) known.base = disk;
  }

  private about(document: vscode.TextDocument): Known {
    const known = this.known.get(document) ?? {};
    this.known.set(document, known);
    return known;
  }
}

/** Make the change from `before` to `after` around whatever has been typed since `before`. */
export async function applyChange(
  document: vscode.TextDocument,
  before: string,
  after: string,
): Promise<boolean> {
  for (const deadline = Date.now() + RETRYING_MS; Date.now() < deadline; ) {
    const { version } = document;
    const text = merged(before, after, textOf(document));
    if (text === undefined) return false;
    if (await replaceText(document, text)) return true;
    // VS Code refuses an edit that a keystroke has overtaken.
    if (document.version === version) return false;
  }
  return false;
}

/** A key that comes during a save leaves `isDirty` false from then on. The tab knows better. */
export function isUnsaved({ isDirty, uri }: vscode.TextDocument): boolean {
  const edits = ({ input }: vscode.Tab) =>
    input instanceof vscode.TabInputText
      ? `${input.uri}` === `${uri}`
      : input instanceof vscode.TabInputTextDiff && `${input.modified}` === `${uri}`;
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  return isDirty || tabs.some((tab) => tab.isDirty && edits(tab));
}

export function withLf(text: string): string {
  return text.replaceAll("\r\n", "\n");
}

/** Touch only the lines that differ, so that cursors, folds and breakpoints stay. */
async function replaceText(document: vscode.TextDocument, text: string): Promise<boolean> {
  const edit = new vscode.WorkspaceEdit();
  for (const { start, end, lines } of hunksBetween(textOf(document), text)) {
    const range = document.validateRange(new vscode.Range(start, 0, end, 0));
    edit.replace(document.uri, range, lines.join(""));
  }
  return edit.size === 0 || vscode.workspace.applyEdit(edit);
}

function textOf(document: vscode.TextDocument): string {
  return withLf(document.getText());
}

function isFile({ uri }: vscode.TextDocument): boolean {
  return uri.scheme === "file";
}

function openDocument(path: string): vscode.TextDocument | undefined {
  return vscode.workspace.textDocuments.find((each) => isFile(each) && each.uri.fsPath === path);
}

async function onDisk({ uri, encoding }: vscode.TextDocument): Promise<string | undefined> {
  try {
    const bytes = await vscode.workspace.fs.readFile(uri);
    return withLf(await vscode.workspace.decode(bytes, { encoding }));
  } catch {
    return undefined;
  }
}
