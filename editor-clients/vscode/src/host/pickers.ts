/** Quick picks. Every label from elsewhere goes through `label`. */

import type * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import { count, label } from "../common/text";
import { fileBlock, linesBlock, problemsBlock } from "./attachments";
import type { Chat } from "./chat";
import type { Chats } from "./chats";
import { fileNames } from "./files";
import type { Proposal } from "./proposal";

const FILES_LISTED = 5_000;

export async function pickOption(chat: Chat, id: string): Promise<void> {
  await chat.ready();
  const option = chat.transcript.options.find((each) => each.id === id);
  if (option?.type !== "select") return;
  const items = valuesOf(option).map(({ value, name, description }) => ({
    label: label(name),
    description: label(description ?? ""),
    iconPath: new vscode.ThemeIcon(value === option.currentValue ? "check" : "blank"),
    value,
  }));
  const picked = await vscode.window.showQuickPick(items, { placeHolder: option.name });
  if (picked) await chat.setOption(id, picked.value);
}

export function valuesOf(option: acp.SessionConfigSelect): acp.SessionConfigSelectOption[] {
  return option.options.flatMap((each) => ("group" in each ? each.options : each));
}

export async function pickSession(chat: Chat): Promise<string | undefined> {
  const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
  const items = chat.sessions().then((sessions) =>
    sessions.map(({ sessionId, title, updatedAt }) => ({
      label: label(title ?? "New session"),
      description: updatedAt ? dates.format(new Date(updatedAt)) : "",
      iconPath: new vscode.ThemeIcon(sessionId === chat.sessionId ? "check" : "blank"),
      sessionId,
    })),
  );
  return (await vscode.window.showQuickPick(items, { placeHolder: "Earlier sessions" }))?.sessionId;
}

export async function pickFolder(chats: Chats): Promise<void> {
  const items = chats.folders.map(({ name, uri }) => ({
    label: label(name),
    description: chats.at(uri)?.questions.length ? "waiting for you" : label(uri.fsPath),
    uri,
  }));
  const picked = await vscode.window.showQuickPick(items, { placeHolder: "Folder to work in" });
  chats.choose(chats.at(picked?.uri));
}

export async function pickHunks(proposal: Proposal): Promise<void> {
  const { choices } = proposal;
  const items = choices.map((hunk) => ({
    label: `Line ${hunk.start + 1}`,
    description: label(hunk.lines[0]?.trim() ?? `removes ${count(hunk.end - hunk.start, "line")}`),
    picked: hunk.taken,
    hunk,
  }));
  const options = { canPickMany: true as const, placeHolder: "Changes to take" };
  const taken = (await vscode.window.showQuickPick(items, options))?.map(({ hunk }) => hunk);
  if (taken) await proposal.take(choices.map((hunk) => ({ ...hunk, taken: taken.includes(hunk) })));
}

interface Offer extends vscode.QuickPickItem {
  block: acp.ContentBlock;
}

export async function pickAttachment(chat: Chat): Promise<acp.ContentBlock | undefined> {
  const block = (name: string) => fileBlock(vscode.Uri.joinPath(chat.folder.uri, name));
  const items = fileNames(chat.folder).then((names) => [
    ...offersOfEditor(),
    ...names.slice(0, FILES_LISTED).map((name) => offer("file", name, block(name))),
  ]);
  return (await vscode.window.showQuickPick(items, { placeHolder: "Attach" }))?.block;
}

function offersOfEditor(): Offer[] {
  const editor = vscode.window.activeTextEditor;
  if (!editor) return [];
  const { document, selection } = editor;
  const problems = vscode.languages.getDiagnostics(document.uri);
  return [
    !selection.isEmpty && offer("selection", "Selection", linesBlock(document, selection)),
    document.uri.scheme === "file" && offer("file-code", "This file", fileBlock(document.uri)),
    problems.length > 0 &&
      offer("warning", "Problems in this file", problemsBlock(document.uri, problems)),
  ].filter((each) => each !== false);
}

function offer(icon: string, name: string, block: acp.ContentBlock): Offer {
  return { label: label(name), iconPath: new vscode.ThemeIcon(icon), block };
}
