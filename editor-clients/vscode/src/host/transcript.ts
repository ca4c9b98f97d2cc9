/** A session's updates, folded into what the sidebar shows. It knows nothing of VS Code. */

import { isAbsolute, relative } from "node:path";
import type * as acp from "@agentclientprotocol/sdk";
import type { Review } from "../common/review";
import type { Call, Item, Task, Verdict, VerdictItem } from "../common/state";
import { choices, preview } from "./hunks";

const OUTPUT_KEPT = 40_000; // Characters, from the end of a command's output.

/** What our daemon adds to ACP. */
interface Meta {
  "acp-agent/verdict"?: Verdict;
  "acp-agent/tasks"?: Task[];
  "acp-agent/partly_applied"?: boolean;
  terminal_output?: { data?: string };
  terminal_exit?: { exit_code?: number };
}

export class Transcript {
  readonly items: Item[] = [];
  plan: acp.PlanEntry[] = [];
  tasks: Task[] = [];
  commands: acp.AvailableCommand[] = [];
  options: acp.SessionConfigOption[] = [];
  usage: acp.UsageUpdate | undefined;
  title = "";
  private readonly changed = new Set<number>();
  private readonly calls = new Map<string, number>();
  private readonly edits = new Map<number, acp.Diff[]>();
  private messageId: string | null | undefined;

  constructor(private readonly root: string) {}

  apply(update: acp.SessionUpdate): void {
    switch (update.sessionUpdate) {
      case "user_message_chunk":
        this.userChunk(update);
        break;
      case "agent_message_chunk":
        this.agentChunk("agent", update);
        break;
      case "agent_thought_chunk":
        this.agentChunk("thought", update);
        break;
      case "tool_call":
        // A model may use an id again. A call that never ended is being resumed.
        if (!isOpen(this.items[this.calls.get(update.toolCallId) ?? -1])) {
          this.calls.delete(update.toolCallId);
        }
        this.updateCall(update);
        break;
      case "tool_call_update":
        this.updateCall(update);
        break;
      case "notice":
        this.notice(update.severity, [update.title, update.description].filter(Boolean).join("\n"));
        break;
      case "plan":
        this.plan = update.entries;
        break;
      case "available_commands_update":
        this.commands = update.availableCommands;
        break;
      case "config_option_update":
        this.options = update.configOptions;
        break;
      case "usage_update":
        this.usage = update;
        break;
      case "session_info_update":
        this.title = update.title ?? this.title;
        this.tasks = (update._meta as Meta | undefined)?.["acp-agent/tasks"] ?? this.tasks;
        break;
    }
  }

  /** The daemon does not echo a prompt. */
  said(blocks: acp.ContentBlock[]): void {
    const messageId = `sent ${this.items.length}`;
    for (const content of blocks) this.userChunk({ messageId, content });
  }

  notice(severity: string, text: string): void {
    this.put(this.items.length, { type: "notice", severity, text });
  }

  /** The daemon has gone, so nothing is running any more. */
  interrupt(): void {
    this.tasks = [];
    this.items.forEach((item, index) => {
      if (isOpen(item)) this.put(index, { ...item, status: "failed" });
    });
  }

  takeChanged(): [number, Item][] {
    const changed = [...this.changed].map((index) => [index, this.items[index]] as [number, Item]);
    this.changed.clear();
    return changed;
  }

  get lastVerdict(): VerdictItem | undefined {
    return this.items.findLast((item) => item.type === "verdict");
  }

  /** Tell each verdict what has become of its changes. */
  reviewed({ verdictId, files, outdated, unseen, undone }: Review): void {
    const totals = files.map(({ before, after, hunks, ...rest }) => rest);
    this.items.forEach((item, index) => {
      if (item.type !== "verdict") return;
      const review = item.id === verdictId ? { files: totals, outdated, unseen } : undefined;
      const isUndone = undone.includes(item.id);
      if (review || item.review || isUndone !== Boolean(item.undone)) {
        this.put(index, { ...item, review, undone: isUndone });
      }
    });
  }

  /** Markdown from the daemon that came as a result, not as an update. */
  answered(text: string): void {
    this.messageId = undefined;
    this.put(this.items.length, { type: "agent", text });
  }

  /** One file's diff in the call that stands at `item`. */
  edit(item: number, index: number): acp.Diff | undefined {
    return this.edits.get(item)?.[index];
  }

  /** A path as people read it: relative if it is inside the folder. */
  name(path: string): string {
    const inside = relative(this.root, path);
    return /^\.\.([/\\]|$)/.test(inside) || isAbsolute(inside) ? path : inside;
  }

  private put(index: number, item: Item): void {
    this.items[index] = item;
    this.changed.add(index);
  }

  /** Where a chunk belongs: in the last item if it continues that message, else in a new one. */
  private placeFor(type: Item["type"], chunk: acp.ContentChunk): number {
    const continues = this.items.at(-1)?.type === type && chunk.messageId === this.messageId;
    this.messageId = chunk.messageId;
    return this.items.length - (continues ? 1 : 0);
  }

  private userChunk(chunk: acp.ContentChunk): void {
    const index = this.placeFor("user", chunk);
    const known = this.items[index];
    const { text, attachments } = known?.type === "user" ? known : { text: "", attachments: [] };
    const { content } = chunk;
    this.put(
      index,
      content.type === "text"
        ? { type: "user", text: text + content.text, attachments }
        : { type: "user", text, attachments: [...attachments, attachmentName(content)] },
    );
  }

  private agentChunk(type: "agent" | "thought", chunk: acp.ContentChunk): void {
    const text = chunk.content.type === "text" ? chunk.content.text : "";
    const verdict = (chunk._meta as Meta | undefined)?.["acp-agent/verdict"];
    if (verdict) {
      this.put(this.items.length, { type: "verdict", id: chunk.messageId ?? "", verdict });
      return;
    }
    const index = this.placeFor(type, chunk);
    const known = this.items[index];
    this.put(index, { type, text: (known?.type === type ? known.text : "") + text });
  }

  private updateCall(update: acp.ToolCallUpdate): void {
    const id = update.toolCallId;
    const index = this.calls.get(id) ?? this.items.length;
    this.calls.set(id, index);
    const known = this.items[index] as Call | undefined;
    const meta = update._meta as Meta | undefined;
    const { markdown, diffs } = update.content
      ? this.content(index, update.content)
      : (known ?? {});
    this.put(index, {
      type: "call",
      id,
      title: update.title ?? known?.title ?? "",
      kind: update.kind ?? known?.kind ?? "other",
      status: update.status ?? known?.status ?? "pending",
      command: commandOf(update) ?? known?.command,
      output: ((known?.output ?? "") + (meta?.terminal_output?.data ?? "")).slice(-OUTPUT_KEPT),
      exitCode: meta?.terminal_exit?.exit_code ?? known?.exitCode,
      location: update.locations?.[0] ?? known?.location,
      markdown: markdown ?? "",
      diffs: diffs ?? [],
      partlyApplied: meta?.["acp-agent/partly_applied"],
    });
  }

  private content(item: number, content: acp.ToolCallContent[]): Pick<Call, "markdown" | "diffs"> {
    const edits = content.filter((part) => part.type === "diff");
    this.edits.set(item, edits);
    const diffs = edits.map(({ path, oldText, newText }) =>
      preview(this.name(path), oldText ?? "", choices(oldText ?? "", newText)),
    );
    return { markdown: wordsOf(content), diffs };
  }
}

function isOpen(item: Item | undefined): item is Call {
  return item?.type === "call" && (item.status === "pending" || item.status === "in_progress");
}

export function commandOf(call: acp.ToolCallUpdate): string | undefined {
  return (call.rawInput as { command?: string } | undefined)?.command;
}

export function wordsOf(content: acp.ToolCallContent[]): string {
  return content
    .flatMap((part) =>
      part.type === "content" && part.content.type === "text" ? part.content.text : [],
    )
    .join("\n\n");
}

export function attachmentName(block: acp.ContentBlock): string {
  if (block.type !== "resource" && block.type !== "resource_link") return block.type;
  const uri = block.type === "resource" ? block.resource.uri : block.uri;
  const name = decoded(uri.slice(uri.lastIndexOf("/") + 1).replace(/#L(\d+)(-)?L?/, ":$1$2"));
  return uri.startsWith("problems:") ? `Problems in ${name}` : name;
}

export function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
