/**
 * The sides of a diff that are no files of the project.
 *
 * They are kept in the workspace's storage, so that their tabs outlive a reload of the window.
 */

import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { basename, join } from "node:path";
import * as vscode from "vscode";

export const PROPOSAL = "acp-agent-proposal";
export const SNAPSHOT = "acp-agent-snapshot";

const KEPT_MS = 14 * 24 * 60 * 60 * 1000;

export class Drafts implements vscode.FileSystemProvider {
  /** A draft from before a reload counts as old, so that saving over it raises no conflict. */
  private readonly written = new Map<string, number>();
  private readonly changes = new vscode.EventEmitter<vscode.FileChangeEvent[]>();
  readonly onDidChangeFile = this.changes.event;
  private clock = Date.now();

  constructor(private readonly folder: string) {
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    for (const path of fs.readdirSync(folder).map((name) => join(folder, name))) {
      if (fs.statSync(path).mtimeMs < Date.now() - KEPT_MS) fs.rmSync(path);
    }
  }

  register(): vscode.Disposable {
    const options = { isCaseSensitive: true };
    return vscode.Disposable.from(
      vscode.workspace.registerFileSystemProvider(PROPOSAL, this, options),
      vscode.workspace.registerFileSystemProvider(SNAPSHOT, this, { ...options, isReadonly: true }),
    );
  }

  /** The same path and identity give the same draft. Its path gives it the file's language. */
  uri(scheme: string, path: string, ...identity: string[]): vscode.Uri {
    const query = createHash("sha256").update(JSON.stringify([scheme, path, identity]));
    return vscode.Uri.file(path).with({ scheme, query: query.digest("hex").slice(0, 32) });
  }

  /** A text that cannot be edited. */
  snapshot(path: string, text: string, ...identity: string[]): vscode.Uri {
    const uri = this.uri(SNAPSHOT, path, ...(identity.length ? identity : [text]));
    this.set(uri, text);
    return uri;
  }

  text(uri: vscode.Uri): string | undefined {
    return readIfThere(this.place(uri));
  }

  set(uri: vscode.Uri, text: string): void {
    const same = this.text(uri) === text;
    fs.writeFileSync(this.place(uri), text);
    if (same) return;
    this.clock = Math.max(this.clock + 1, Date.now());
    this.written.set(uri.query, this.clock);
    this.changes.fire([{ type: vscode.FileChangeType.Changed, uri }]);
  }

  /** Keep a value beside a draft, until that is forgotten. */
  keep(uri: vscode.Uri, value: object): void {
    const path = `${this.place(uri)}.json`;
    fs.writeFileSync(`${path}.new`, JSON.stringify(value));
    fs.renameSync(`${path}.new`, path);
  }

  kept<T>(uri: vscode.Uri): T | undefined {
    return JSON.parse(readIfThere(`${this.place(uri)}.json`) ?? "null") ?? undefined;
  }

  forget(uri: vscode.Uri): void {
    for (const ending of ["", ".json"]) fs.rmSync(this.place(uri) + ending, { force: true });
    this.written.delete(uri.query);
  }

  stat(uri: vscode.Uri): vscode.FileStat {
    const mtime = this.written.get(uri.query) ?? 1;
    return { type: vscode.FileType.File, ctime: 0, mtime, size: this.readFile(uri).length };
  }

  readFile(uri: vscode.Uri): Uint8Array {
    const text = this.text(uri);
    if (text === undefined) throw vscode.FileSystemError.FileNotFound(uri);
    // Only a byte order mark overrules the user's choice of another encoding.
    const files = vscode.workspace.getConfiguration("files");
    const plain = files.get("encoding") === "utf8" && !files.get("autoGuessEncoding");
    return new TextEncoder().encode((plain ? "" : "\ufeff") + text);
  }

  writeFile(uri: vscode.Uri, content: Uint8Array): void {
    this.set(uri, new TextDecoder().decode(content));
  }

  watch(): vscode.Disposable {
    return vscode.Disposable.from();
  }

  readDirectory(): [] {
    return [];
  }

  createDirectory(): void {}

  delete(uri: vscode.Uri): never {
    throw vscode.FileSystemError.NoPermissions(uri);
  }

  rename(uri: vscode.Uri): never {
    throw vscode.FileSystemError.NoPermissions(uri);
  }

  private place(uri: vscode.Uri): string {
    return join(this.folder, `draft-${basename(uri.query)}`);
  }
}

function readIfThere(path: string): string | undefined {
  return fs.existsSync(path) ? fs.readFileSync(path, "utf8") : undefined;
}

/** The tabs that show a draft, alone or on either side of a diff. */
export function tabsShowing(wanted: (uri: vscode.Uri) => boolean): vscode.Tab[] {
  return vscode.window.tabGroups.all
    .flatMap((group) => group.tabs)
    .filter(({ input }) =>
      input instanceof vscode.TabInputTextDiff
        ? wanted(input.original) || wanted(input.modified)
        : input instanceof vscode.TabInputText && wanted(input.uri),
    );
}
