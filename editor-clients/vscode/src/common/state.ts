/** All that passes between the extension host and the sidebar. Plain data. */

import type * as acp from "@agentclientprotocol/sdk";
import type { FileTotals } from "./review";

export interface Checks {
  command: string;
  passed: number;
  failed: number;
  fixed: string[];
  broken: string[];
  still_failing: string[];
  lost: string[];
  flaky?: string[];
  altered?: string[];
  scope?: "full" | "related";
  locations?: Record<string, { message: string; path?: string | null; line?: number | null }>;
}

export interface Verdict {
  outcome: string;
  reason: string;
  changed: string[];
  checks: Checks | null;
  /** Only the verdict of a `/review` has them. */
  findings?: { path: string; line: number; message: string; status: string }[] | null;
}

export interface DiffLine {
  sign: " " | "+" | "-";
  text: string;
}

export interface HunkPreview {
  line: number;
  taken: boolean;
  lines: DiffLine[];
  /** How many more lines only the diff editor shows. */
  hidden: number;
}

export interface DiffPreview {
  name: string;
  added: number;
  removed: number;
  hunks: HunkPreview[];
  hiddenHunks: number;
}

export interface Call {
  type: "call";
  id: string;
  title: string;
  kind: acp.ToolKind;
  status: acp.ToolCallStatus;
  command?: string | undefined;
  output: string;
  exitCode?: number | undefined;
  markdown: string;
  diffs: DiffPreview[];
  /** It failed, but `diffs` are the files that it did write. */
  partlyApplied?: boolean | undefined;
  location?: acp.ToolCallLocation | undefined;
}

export interface VerdictItem {
  type: "verdict";
  id: string;
  verdict: Verdict;
  undone?: boolean | undefined;
  /** Only on the verdict of the last turn that changed files: what is left of its changes. */
  review?: { files: FileTotals[]; outdated: boolean; unseen: string } | undefined;
}

export type Item =
  | { type: "user"; text: string; attachments: string[] }
  | { type: "agent" | "thought"; text: string }
  | { type: "notice"; severity: string; text: string }
  | VerdictItem
  | Call;

export interface PermissionView {
  type: "permission";
  id: number;
  title: string;
  command?: string | undefined;
  markdown: string;
  options: acp.PermissionOption[];
  diff?: DiffPreview | undefined;
  amended: boolean;
  note: string;
  position?: { number: number; total: number } | undefined;
  /** It has been in view long enough for a key to answer it. */
  seen: boolean;
}

export interface FormView {
  type: "form";
  id: number;
  message: string;
  schema: acp.ElicitationSchema;
}

export type QuestionView = PermissionView | FormView;
export type FormValues = Record<string, acp.ElicitationContentValue>;

/** Why the chat cannot go on, and what the user can do about it. */
export interface Problem {
  kind: "untrusted" | "no-folder" | "missing" | "crashed" | "sign-in" | "session";
  title: string;
  detail: string;
  log?: string;
  methods?: acp.AuthMethod[];
}

/** A command or subagent that runs in the background. */
export interface Task {
  kind: string;
  title: string;
}

export interface ViewState {
  /** Named only in a workspace with several folders. */
  folder?: string | undefined;
  starting: boolean;
  busy: boolean;
  problem?: Problem | undefined;
  questions: QuestionView[];
  questionsElsewhere: number;
  attachments: string[];
  plan: acp.PlanEntry[];
  tasks: Task[];
  commands: acp.AvailableCommand[];
  selectors: { id: string; name: string; value: string }[];
  usage?: acp.UsageUpdate | undefined;
}

export const BLANK: ViewState = {
  starting: false,
  busy: false,
  questions: [],
  questionsElsewhere: 0,
  attachments: [],
  plan: [],
  tasks: [],
  commands: [],
  selectors: [],
};

export type ToView =
  | { type: "state"; state: ViewState; length: number; changed: [number, Item][] }
  | { type: "focus"; target: "composer" | "question" }
  | { type: "files"; typed: string; names: string[] }
  | { type: "unsent"; text: string };

/** The only commands that the sidebar can ask for. */
export const BUTTONS = [
  "attach",
  "cancel",
  "manageTrust",
  "newSession",
  "openFolder",
  "openSettings",
  "pickFolder",
  "pickSession",
  "restart",
  "showLog",
  "showQuestion",
  "undo",
] as const;
export type Button = (typeof BUTTONS)[number];

export type FromView =
  | { type: "ready" }
  | { type: "button"; name: Button }
  | { type: "send"; text: string }
  | { type: "pasteImage"; mimeType: string; data: string }
  | { type: "detach"; index: number }
  | { type: "pick"; id: string }
  | { type: "signIn"; method: string }
  | { type: "findFiles"; typed: string }
  | { type: "drawn"; id: number }
  | { type: "note"; id: number; text: string }
  | { type: "answer"; id: number; option: string }
  | { type: "submit"; id: number; values: FormValues | null }
  | { type: "openProposal"; id: number }
  | { type: "toggleHunk"; id: number; index: number }
  | { type: "openLink"; href: string }
  | { type: "openFile"; path: string; line?: number | null | undefined }
  | { type: "openTest"; item: number; test: string }
  | { type: "openEdit"; item: number; index: number; applied: boolean }
  | { type: "openReview"; turn: string }
  | { type: "openChanged"; turn: string; name: string }
  | { type: "takeBack"; turn: string; path: string }
  | { type: "copy"; text: string };
