/**
 * The daemon's open questions.
 *
 * Invariant: a question ends only by the user's answer, or with its turn or its daemon. Closing
 * a tab, a notification or the sidebar answers nothing.
 */

import type * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import type { FormValues, FormView, PermissionView } from "../common/state";
import type { Proposal } from "./proposal";
import { commandOf, wordsOf } from "./transcript";

/** A second press of a key, or one meant for something else, comes sooner than this. */
export function readingMs(): number {
  return 1_000 * vscode.workspace.getConfiguration("acp-agent").get("readingTime", 1);
}

let lastId = 0;

export class Permission {
  readonly id = ++lastId;
  /** For the model. It goes with the answer, however that is given. */
  note = "";
  /** The sidebar has drawn its card, though the sidebar itself may be hidden. */
  drawn = false;
  /** When it came into view, or when a key last came too early for it. */
  shownAt: number | undefined;
  private ended = false;

  constructor(
    private readonly request: acp.RequestPermissionRequest,
    readonly proposal: Proposal | undefined,
    private readonly reply: (response: acp.RequestPermissionResponse) => void,
  ) {}

  get seen(): boolean {
    return this.shownAt !== undefined && Date.now() - this.shownAt >= readingMs();
  }

  get view(): PermissionView {
    const { toolCall, options, _meta } = this.request;
    return {
      type: "permission",
      id: this.id,
      title: toolCall.title ?? "",
      command: commandOf(toolCall),
      markdown: wordsOf(toolCall.content ?? []),
      options,
      diff: this.proposal?.preview,
      amended: this.proposal?.amended !== undefined,
      note: this.note,
      position: _meta?.["acp-agent/position"] as PermissionView["position"],
      seen: this.seen,
    };
  }

  /** For keys and title-bar buttons. The daemon lists the most cautious of a kind first. */
  firstOption(kind: acp.PermissionOptionKind): string | undefined {
    return this.request.options.find((option) => option.kind === kind)?.optionId;
  }

  answer(optionId: string, feedback = this.note): void {
    const option = this.request.options.find((each) => each.optionId === optionId);
    if (!option || this.ended) return;
    const amended = option.kind.startsWith("allow") ? this.proposal?.amended : undefined;
    this.end({
      outcome: { outcome: "selected", optionId },
      _meta: { "acp-agent/amended": amended, "acp-agent/feedback": feedback.trim() || undefined },
    });
  }

  withdraw(): void {
    if (!this.ended) this.end({ outcome: { outcome: "cancelled" } });
  }

  private end(response: acp.RequestPermissionResponse): void {
    this.ended = true;
    this.reply(response);
    this.proposal?.close(response.outcome.outcome === "selected");
  }
}

export class Form {
  readonly id = ++lastId;
  readonly proposal = undefined;
  readonly view: FormView;

  constructor(
    message: string,
    schema: acp.ElicitationSchema,
    private readonly reply: (response: acp.CreateElicitationResponse) => void,
  ) {
    this.view = { type: "form", id: this.id, message, schema };
  }

  submit(content: FormValues | null): void {
    this.reply(content ? { action: "accept", content } : { action: "decline" });
  }

  withdraw(): void {
    this.reply({ action: "cancel" });
  }
}

export type Question = Permission | Form;
