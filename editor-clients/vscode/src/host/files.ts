/** A folder's files, for the attachment picker and for `@` in a message. */

import { existsSync, statSync } from "node:fs";
import { relative, resolve } from "node:path";
import type * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import { mentioned } from "../common/mentions";
import { fileBlock } from "./attachments";

const LISTED = 50_000;
const SKIPPED = "**/{.git,node_modules,.venv,__pycache__,.*_cache}/**";
const FRESH_MS = 5_000;

let last: { folder: vscode.WorkspaceFolder; at: number; names: Thenable<string[]> } | undefined;

/** Relative names. With `reuse`, one search serves a run of keystrokes. */
export function fileNames(folder: vscode.WorkspaceFolder, reuse = false): Thenable<string[]> {
  if (!reuse || last?.folder !== folder || Date.now() - last.at > FRESH_MS) {
    const names = vscode.workspace
      .findFiles(new vscode.RelativePattern(folder, "**"), SKIPPED, LISTED)
      .then((files) => files.map(({ fsPath }) => relative(folder.uri.fsPath, fsPath)).sort());
    last = { folder, at: Date.now(), names };
  }
  return last.names;
}

/** A mention that is no file, such as a decorator, stays plain text. */
export function mentionedFiles(cwd: string, text: string): acp.ContentBlock[] {
  const isFile = (path: string) => existsSync(path) && statSync(path).isFile();
  const paths = mentioned(text).flatMap(
    (names) => names.map((name) => resolve(cwd, name)).find(isFile) ?? [],
  );
  return [...new Set(paths)].map((path) => fileBlock(vscode.Uri.file(path)));
}
