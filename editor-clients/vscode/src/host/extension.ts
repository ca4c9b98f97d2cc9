/**
 * The VS Code client of acp-agent.
 *
 * Invariant: it renders and forwards. What needs asking, and what a turn came to, is decided by
 * the daemon.
 */

import { join } from "node:path";
import * as vscode from "vscode";
import { messageOf } from "../common/text";
import { Answering } from "./answering";
import { fixActions } from "./attachments";
import { Buffers } from "./buffers";
import { Chats } from "./chats";
import { commands } from "./commands";
import { Drafts, PROPOSAL, SNAPSHOT, tabsShowing } from "./drafts";
import { Findings } from "./findings";
import { Marks } from "./marks";
import { handle } from "./messages";
import { Reviewing } from "./reviewing";
import { Sidebar, VIEW } from "./sidebar";
import { Status } from "./status";

let running: Chats | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("acp-agent");
  const drafts = new Drafts(
    join((context.storageUri ?? context.globalStorageUri).fsPath, "drafts"),
  );
  const buffers = new Buffers();
  const chats = new Chats({
    version: context.extension.packageJSON.version,
    memory: context.workspaceState,
    log: (text) => log.append(text),
    drafts,
    buffers,
  });
  running = chats;
  const sidebar = new Sidebar(vscode.Uri.joinPath(context.extensionUri, "dist"), chats);
  const status = new Status(chats);
  const answering = new Answering(chats, sidebar);
  const reviewing = new Reviewing(chats, drafts);
  const marks = new Marks(vscode.Uri.joinPath(context.extensionUri, "media"), chats);
  const findings = new Findings(chats);

  /** An error may quote a file's name, so it goes to the chat, where it stays text. */
  async function reporting(work: () => unknown): Promise<void> {
    try {
      await work();
    } catch (error) {
      log.appendLine(error instanceof Error ? `${error.stack}` : messageOf(error));
      chats.current?.transcript.notice("error", messageOf(error));
    }
    chats.changed();
  }

  context.subscriptions.push(
    log,
    status,
    marks,
    findings,
    drafts.register(),
    buffers.watch(),
    reviewing.watchTyping(),
    answering.watchTyping(),
    drafts.onDidChangeFile(() => chats.changed()),
    ...[answering, sidebar, status, reviewing, marks, findings].map((part) =>
      chats.onChange(() => part.render()),
    ),
    vscode.window.onDidChangeVisibleTextEditors(() => chats.changed()),
    vscode.window.onDidChangeActiveTextEditor(() => chats.changed()),
    vscode.window.tabGroups.onDidChangeTabs(() => chats.changed()),
    vscode.window.tabGroups.onDidChangeTabGroups(() => chats.changed()),
    chats.onQuestion((waiting) => reporting(() => answering.announce(waiting))),
    sidebar.onMessage((sent) =>
      reporting(() => handle(sent, chats.current, sidebar, drafts, reviewing, answering)),
    ),
    vscode.window.registerWebviewViewProvider(VIEW, sidebar, {
      webviewOptions: { retainContextWhenHidden: true },
    }),
    vscode.languages.registerCodeActionsProvider({ scheme: "file" }, fixActions, {
      providedCodeActionKinds: [vscode.CodeActionKind.QuickFix],
    }),
    vscode.workspace.onDidChangeConfiguration(() => chats.changed()),
    vscode.workspace.onDidGrantWorkspaceTrust(() => chats.changed()),
    vscode.workspace.onDidChangeWorkspaceFolders(({ removed }) => chats.remove(removed)),
    vscode.workspace.onDidChangeTextDocument(({ document }) => {
      if (document.uri.scheme === PROPOSAL) chats.changed();
    }),
    ...Object.entries(commands(chats, sidebar, answering, reviewing, log)).map(([name, command]) =>
      vscode.commands.registerCommand(`acp-agent.${name}`, (...args: never[]) =>
        reporting(() => command(...args)),
      ),
    ),
  );
  status.render();
  // VS Code restores a tab however old it is, and its draft may have been cleared away.
  const leftOver = tabsShowing(
    (uri) => [PROPOSAL, SNAPSHOT].includes(uri.scheme) && drafts.text(uri) === undefined,
  );
  void vscode.window.tabGroups.close(leftOver.filter((tab) => !tab.isDirty));
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}
