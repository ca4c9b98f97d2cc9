/** What a click or a key in the sidebar does. */

import * as vscode from "vscode";
import { bestFiles } from "../common/mentions";
import { BUTTONS, type FromView } from "../common/state";
import type { Answering } from "./answering";
import type { Chat } from "./chat";
import type { Drafts } from "./drafts";
import { fileNames, mentionedFiles } from "./files";
import { openEdit, openFile, openLink, openTest } from "./navigation";
import { pickOption } from "./pickers";
import { Form, Permission } from "./questions";
import type { Reviewing } from "./reviewing";
import type { Sidebar } from "./sidebar";
import { signIn } from "./signIn";

export function handle(
  message: FromView,
  chat: Chat | undefined,
  sidebar: Sidebar,
  drafts: Drafts,
  reviewing: Reviewing,
  answering: Answering,
): unknown {
  if (message.type === "button" && BUTTONS.includes(message.name)) {
    return vscode.commands.executeCommand(`acp-agent.${message.name}`);
  }
  if (!chat) return;
  const question = chat.questions.find(({ id }) => "id" in message && id === message.id);
  switch (message.type) {
    case "send":
      return send(chat, message.text, sidebar);
    case "pasteImage":
      return chat.attachments.push({ ...message, type: "image" });
    case "detach":
      return chat.attachments.splice(message.index, 1);
    case "pick":
      return pickOption(chat, message.id);
    case "signIn":
      return signIn(chat, message.method);
    case "findFiles":
      return findFiles(chat, message.typed, sidebar);
    case "drawn":
      return question instanceof Permission && Object.assign(question, { drawn: true });
    case "note":
      return question instanceof Permission && Object.assign(question, { note: message.text });
    case "answer":
      return question instanceof Permission && answering.clicked(question, message.option);
    case "submit":
      return question instanceof Form && question.submit(message.values);
    case "openProposal":
      return question?.proposal?.open({ preserveFocus: false });
    case "toggleHunk":
      return question?.proposal?.toggle(message.index);
    case "openLink":
      return openLink(chat, message.href);
    case "openFile":
      return openFile(chat, message.path, message.line);
    case "openTest": {
      const item = chat.transcript.items[message.item];
      return item?.type === "verdict" && openTest(chat, message.test, item.verdict.checks);
    }
    case "openEdit": {
      const edit = chat.transcript.edit(message.item, message.index);
      return edit && openEdit(drafts, edit, message.applied);
    }
    case "openReview":
      return reviewing.open(chat, message.turn);
    case "openChanged":
      return reviewing.openFile(chat, message.turn, message.name);
    case "takeBack":
      return reviewing.takeBack(chat, message.turn, message.path);
    case "copy":
      return vscode.env.clipboard.writeText(message.text);
  }
  return undefined;
}

async function findFiles(chat: Chat, typed: string, sidebar: Sidebar): Promise<void> {
  const names = bestFiles(typed, await fileNames(chat.folder, typed !== ""));
  sidebar.post({ type: "files", typed, names });
}

/** What could not be sent goes back to where the user wrote it. */
async function send(chat: Chat, text: string, sidebar: Sidebar): Promise<void> {
  const attached = chat.attachments.splice(0);
  const blocks = [...attached, ...mentionedFiles(chat.cwd, text)];
  if (!(text || attached.length) || (await chat.send(text, blocks))) return;
  chat.attachments.unshift(...attached);
  sidebar.post({ type: "unsent", text });
}
