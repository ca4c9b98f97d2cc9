/** Every command of package.json, by its name after `acp-agent.`. */

import type * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import type { Answering } from "./answering";
import { fileBlock, linesBlock, problemsBlock, surroundings } from "./attachments";
import type { Chat } from "./chat";
import type { Chats } from "./chats";
import { pickAttachment, pickFolder, pickOption, pickSession } from "./pickers";
import type { Reviewing } from "./reviewing";
import type { Sidebar } from "./sidebar";

const run = vscode.commands.executeCommand;

export function commands(
  chats: Chats,
  sidebar: Sidebar,
  answering: Answering,
  reviewing: Reviewing,
  log: vscode.OutputChannel,
): Record<string, (...args: never[]) => unknown> {
  /** Without a chat, the sidebar says why. */
  const inChat = (work: (chat: Chat) => unknown) => () =>
    chats.current ? work(chats.current) : sidebar.focus("composer");

  async function attach(block: acp.ContentBlock | undefined, from?: vscode.Uri): Promise<void> {
    chats.choose(chats.at(from));
    const known = chats.current?.attachments.map((each) => JSON.stringify(each));
    if (block && !known?.includes(JSON.stringify(block))) chats.current?.attachments.push(block);
    await sidebar.focus("composer");
  }

  async function switchTo(chat: Chat, sessionId: string | undefined): Promise<void> {
    const question = "Stop the running turn and leave this session?";
    if (chat.busy && !(await vscode.window.showWarningMessage(question, { modal: true }, "Stop"))) {
      return;
    }
    await Promise.all([chat.open(sessionId), sidebar.focus("composer")]);
  }

  return {
    focus: () => sidebar.focus("composer"),
    cancel: inChat((chat) => chat.cancel()),
    restart: inChat((chat) => chat.restart()),
    undo: inChat((chat) => chat.send("/undo")),
    newSession: inChat((chat) => switchTo(chat, undefined)),
    pickSession: inChat(async (chat) => {
      const picked = await pickSession(chat);
      if (picked && picked !== chat.sessionId) await switchTo(chat, picked);
    }),
    pickMode: inChat((chat) => pickOption(chat, "mode")),
    pickModel: inChat((chat) => pickOption(chat, "model")),
    pickFolder: () => pickFolder(chats),

    attach: inChat(async (chat) => attach(await pickAttachment(chat))),
    attachSelection() {
      const { document, selection } = vscode.window.activeTextEditor ?? {};
      const block = document && selection?.isEmpty === false && linesBlock(document, selection);
      return attach(block || undefined, document?.uri);
    },
    attachFile: (uri = vscode.window.activeTextEditor?.document.uri) =>
      attach(uri && fileBlock(uri), uri),
    attachProblems() {
      const uri = vscode.window.activeTextEditor?.document.uri;
      const problems = uri ? vscode.languages.getDiagnostics(uri) : [];
      if (uri && problems.length) return attach(problemsBlock(uri, problems), uri);
      return vscode.window.showInformationMessage("This file has no problems to attach.");
    },
    async fix(document: vscode.TextDocument, problems: vscode.Diagnostic[]) {
      chats.choose(chats.at(document.uri));
      await sidebar.focus("composer");
      const blocks = [problemsBlock(document.uri, problems), surroundings(document, problems)];
      const text = problems.length > 1 ? "Fix these problems." : "Fix this problem.";
      await chats.current?.send(text, blocks);
    },

    showQuestion: () => answering.show(),
    accept: (uri?: vscode.Uri) => answering.decide("allow_once", uri),
    reject: (uri?: vscode.Uri) => answering.decide("reject_once", uri),
    rejectWithReason: (uri?: vscode.Uri) => answering.rejectWithReason(uri),
    toggleHunk: (uri?: vscode.Uri) => answering.toggleHunk(uri),
    chooseHunks: (uri?: vscode.Uri) => answering.chooseHunks(uri),

    review: inChat((chat) => reviewing.open(chat)),
    takeBackHunk: () => reviewing.takeBackAtCursor("hunk"),
    takeBackFile: () => reviewing.takeBackAtCursor("file"),
    nextBrokenTest: inChat((chat) => reviewing.nextFailure(chat)),
    showLog: () => log.show(),
    openSettings: () => run("workbench.action.openSettings", "acp-agent."),
    openFolder: () => run("vscode.openFolder"),
    manageTrust: () => run("workbench.trust.manage"),
  };
}
