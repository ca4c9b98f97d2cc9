/** Opening what the chat points to: files, links, past edits and tests. */

import { basename, resolve } from "node:path";
import type * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import type { Checks } from "../common/state";
import { inert, linkKind } from "../common/text";
import type { Chat } from "./chat";
import type { Drafts } from "./drafts";
import { definitionLine, parseTest } from "./testNames";
import { decoded } from "./transcript";

const TEST_FILES = "**/{*test*,*Test*,*spec*,*.rs,test/**,tests/**,__tests__/**}";
const NOT_TESTS = "**/{.*,node_modules,venv,target,build,dist,__pycache__}/**";
const FILES_SEARCHED = 2_000;

export async function openFile(chat: Chat, path: string, line?: number | null): Promise<void> {
  const uri = vscode.Uri.file(resolve(chat.cwd, path));
  const { type } = await vscode.workspace.fs.stat(uri);
  const at = Math.max((line ?? 1) - 1, 0);
  const options = line ? { selection: new vscode.Range(at, 0, at, 0) } : {};
  if (type & vscode.FileType.Directory)
    await vscode.commands.executeCommand("revealInExplorer", uri);
  else await vscode.window.showTextDocument(uri, options);
}

export async function openLink(chat: Chat, href: string): Promise<void> {
  const kind = linkKind(href);
  if (kind === "web") await vscode.env.openExternal(vscode.Uri.parse(href, true));
  const [, path = "", line] = /^([^:#]+)(?::|#L)?(\d+)?/.exec(href) ?? [];
  if (kind === "file") await openFile(chat, decoded(path), Number(line));
}

export async function openEdit(drafts: Drafts, edit: acp.Diff, applied: boolean): Promise<void> {
  const sides = [edit.oldText ?? "", edit.newText].map((text) => drafts.snapshot(edit.path, text));
  const title = `${inert(basename(edit.path))} (${applied ? "edit" : "not applied"})`;
  await vscode.commands.executeCommand("vscode.diff", ...sides, title);
}

export async function openTest(chat: Chat, id: string, checks?: Checks | null): Promise<void> {
  const failure = checks?.locations?.[id];
  if (failure?.path && failure.line) return openFile(chat, failure.path, failure.line);
  const { place, names } = parseTest(id);
  const named = vscode.Uri.file(resolve(chat.cwd, place));
  const source = await textOf(named);
  if (source !== undefined) {
    return openFile(chat, named.fsPath, (definitionLine(source, names) ?? 0) + 1);
  }
  const pattern = new vscode.RelativePattern(chat.folder, TEST_FILES);
  const files = await vscode.workspace.findFiles(pattern, NOT_TESTS, FILES_SEARCHED);
  const words = place.split(/[./]/);
  const likeness = ({ path }: vscode.Uri) =>
    path.split(/[./]/).filter((word) => words.includes(word)).length;
  for (const file of files.sort((a, b) => likeness(b) - likeness(a))) {
    const line = definitionLine((await textOf(file)) ?? "", names);
    if (line !== undefined) return openFile(chat, file.fsPath, line + 1);
  }
  const search = { query: names.at(-1), triggerSearch: true, isRegex: false };
  await vscode.commands.executeCommand("workbench.action.findInFiles", search);
}

async function textOf(uri: vscode.Uri): Promise<string | undefined> {
  const open = vscode.workspace.textDocuments.find((each) => each.uri.toString() === `${uri}`);
  const decode = (bytes: Uint8Array) => new TextDecoder().decode(bytes);
  return open?.getText() ?? vscode.workspace.fs.readFile(uri).then(decode, () => undefined);
}
