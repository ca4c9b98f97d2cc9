/** One folder's conversation: its daemon, its session, and what is waiting for the user. */

import { resolve as resolvePath } from "node:path";
import * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import type { Review } from "../common/review";
import type { Problem, Verdict } from "../common/state";
import { messageOf } from "../common/text";
import type { Buffers } from "./buffers";
import { Daemon, type Launch, notStarted } from "./daemon";
import type { Drafts } from "./drafts";
import { Proposal } from "./proposal";
import { Form, Permission, type Question } from "./questions";
import { Transcript } from "./transcript";

const SIGN_IN_NEEDED = -32000;
const NOT_FOUND = -32002;

const CAPABILITIES: acp.ClientCapabilities = {
  fs: { readTextFile: true, writeTextFile: true },
  session: { notices: {} },
  elicitation: { form: {} },
  auth: { terminal: true },
  _meta: { terminal_output: true },
};

export interface Surroundings {
  version: string;
  memory: vscode.Memento;
  drafts: Drafts;
  buffers: Buffers;
  log(text: string): void;
  changed(): void;
  asked(chat: Chat, question: Question): void;
}

export class Chat {
  transcript: Transcript;
  questions: Question[] = [];
  attachments: acp.ContentBlock[] = [];
  problem: Problem | undefined;
  sessionId: string | undefined;
  /** Of the last turn that changed files. */
  review: Review | undefined;
  starting = false;
  private daemon: Daemon | undefined;
  private methods: acp.AuthMethod[] = [];
  private opening: Promise<void> | undefined;
  private prompts = new Set<object>();
  /** A parked turn goes on after a load, with no prompt of ours to tell when it ends. */
  private resumed = false;

  constructor(
    readonly folder: vscode.WorkspaceFolder,
    private readonly around: Surroundings,
  ) {
    this.transcript = new Transcript(this.cwd);
  }

  get cwd(): string {
    return this.folder.uri.fsPath;
  }

  get busy(): boolean {
    return this.prompts.size > 0 || this.resumed;
  }

  get launch(): Launch {
    const settings = vscode.workspace.getConfiguration("acp-agent", this.folder);
    const command = [settings.get<string[] | string>("command", "acp-agent")].flat();
    return { command, cwd: this.cwd, env: { ...process.env, ...settings.get<object>("env") } };
  }

  /** The first use starts the daemon, on the session that this folder had last. */
  ready(): Promise<void> {
    return this.opening ?? this.open(this.remembered);
  }

  /** Show an earlier session, or a new one. */
  open(sessionId: string | undefined): Promise<void> {
    return this.inTurn(() => this.openSession(sessionId));
  }

  restart(): Promise<void> {
    return this.inTurn(async () => {
      await this.stop();
      await this.openSession(this.remembered);
    });
  }

  async stop(): Promise<void> {
    const { daemon } = this;
    await daemon?.stop();
    if (daemon) this.lost(daemon, undefined);
  }

  /** Resolves once the prompt is on its way; to false if there is no session to take it. */
  async send(text: string, attached: acp.ContentBlock[] = []): Promise<boolean> {
    await this.ready();
    const { daemon, sessionId, transcript, prompts } = this;
    if (!daemon || !sessionId) return false;
    const prompt = [...(text ? [{ type: "text" as const, text }] : []), ...attached];
    this.problem = undefined;
    transcript.said(prompt);
    prompts.add(prompt);
    void this.around.memory.update(this.memoryKey, sessionId);
    void daemon.agent
      .request("session/prompt", { sessionId, prompt })
      .catch((error) => daemon.connected && transcript === this.transcript && this.failed(error))
      .finally(() => {
        prompts.delete(prompt);
        this.refreshReview(); // A command such as /undo changes files without a verdict.
        this.around.changed();
      });
    this.around.changed();
    return true;
  }

  async cancel(): Promise<void> {
    const { sessionId, questions } = this;
    if (sessionId) await this.daemon?.agent.notify("session/cancel", { sessionId });
    for (const question of questions) question.withdraw();
  }

  async setOption(configId: string, value: string): Promise<void> {
    const { daemon, sessionId, transcript } = this;
    if (!daemon || !sessionId) return;
    const params = { sessionId, configId, value };
    const result = await daemon.agent.request<acp.SetSessionConfigOptionResponse>(
      "session/set_config_option",
      params,
    );
    transcript.options = result.configOptions;
    this.around.changed();
  }

  async fetchReview(turn?: string): Promise<Review> {
    await this.ready();
    const { transcript } = this;
    const { review } = await this.request<{ review: Review }>("_acp-agent/review", { turn });
    if (turn === undefined && transcript === this.transcript) {
      this.review = review;
      // A turn that is still running has no verdict yet to show its files on.
      if (review.verdictId || !review.turn) transcript.reviewed(review);
      this.around.changed();
    }
    return review;
  }

  refreshReview(): void {
    if (this.sessionId) this.fetchReview().catch((error) => this.around.log(`${error}\n`));
  }

  async takeBack(turn: string | null, path: string, hunk?: string): Promise<Review> {
    const done = await this.request<{ message: string; review: Review }>("_acp-agent/take_back", {
      turn,
      path,
      hunk,
    });
    this.transcript.answered(done.message);
    this.refreshReview();
    return done.review;
  }

  async sessions(): Promise<acp.SessionInfo[]> {
    await this.ready();
    const found: acp.SessionInfo[] = [];
    for (let cursor: string | null = null; this.daemon; ) {
      const params: acp.ListSessionsRequest = { cwd: this.cwd, cursor };
      const page = await this.daemon.agent.request("session/list", params);
      found.push(...page.sessions);
      if (!page.nextCursor) break;
      cursor = page.nextCursor;
    }
    return found;
  }

  private async request<T>(method: string, params: object): Promise<T> {
    const { daemon, sessionId } = this;
    if (!daemon || !sessionId) throw new Error("No session is open. Restart acp-agent first.");
    return daemon.agent.request<T>(method, { sessionId, ...params });
  }

  private get memoryKey(): string {
    return `session ${this.folder.uri}`;
  }

  private get remembered(): string | undefined {
    return this.around.memory.get(this.memoryKey);
  }

  /** Sessions open one at a time, and a failure becomes the chat's problem. */
  private inTurn(work: () => Promise<void>): Promise<void> {
    this.opening = Promise.resolve(this.opening).then(async () => {
      this.starting = true;
      this.problem = undefined;
      this.around.changed();
      await work().catch((error) => this.notOpened(error));
      this.starting = false;
      this.around.changed();
    });
    return this.opening;
  }

  private async openSession(wanted: string | undefined): Promise<void> {
    const { agent } = this.daemon ?? (await this.start());
    if (this.sessionId) await agent.request("session/close", { sessionId: this.sessionId });
    this.leaveSession();
    this.transcript = new Transcript(this.cwd);
    const place = { cwd: this.cwd, mcpServers: [] };
    this.sessionId = wanted; // The replay comes before the answer.
    let opened =
      wanted &&
      (await agent.request("session/load", { ...place, sessionId: wanted }).catch((error) => {
        if (codeOf(error) !== NOT_FOUND) throw error;
        this.transcript.notice("info", "The earlier session is gone, so this is a new one.");
      }));
    await this.around.memory.update(this.memoryKey, opened ? wanted : undefined);
    if (!opened) {
      const created = await agent.request<acp.NewSessionResponse>("session/new", place);
      this.sessionId = created.sessionId;
      opened = created;
    }
    this.transcript.options = opened.configOptions ?? [];
    if (this.transcript.lastVerdict) this.refreshReview();
  }

  private async start(): Promise<Daemon> {
    const daemon = new Daemon(this.launch, this.client(), this.around.log);
    this.daemon = daemon;
    void daemon.ended.then((problem) => this.lost(daemon, problem));
    const greeting = await daemon.agent.request("initialize", {
      protocolVersion: acp.PROTOCOL_VERSION,
      clientInfo: { name: "acp-agent-vscode", version: this.around.version },
      clientCapabilities: CAPABILITIES,
    });
    this.methods = greeting.authMethods ?? [];
    return daemon;
  }

  private client(): acp.ClientApp {
    return acp
      .client({ name: "acp-agent-vscode" })
      .onNotification("session/update", ({ params }) => this.updated(params))
      .onRequest("fs/read_text_file", ({ params }) => this.around.buffers.read(params))
      .onRequest("fs/write_text_file", ({ params }) => this.around.buffers.write(params))
      .onRequest("session/request_permission", ({ params, signal }) => {
        const diff = params.toolCall.content?.find((part) => part.type === "diff");
        const call = `${params.sessionId} ${params.toolCall.toolCallId}`;
        const proposal =
          diff && new Proposal(this.around.drafts, diff, this.transcript.name(diff.path), call);
        return this.ask(signal, (reply) => new Permission(params, proposal, reply));
      })
      .onRequest("elicitation/create", ({ params, signal }) => {
        if (!acp.CreateElicitationRequest.isForm(params)) throw acp.RequestError.invalidParams();
        return this.ask(signal, (reply) => new Form(params.message, params.requestedSchema, reply));
      });
  }

  private updated({ sessionId, update }: acp.SessionNotification): void {
    if (sessionId !== this.sessionId) return;
    this.transcript.apply(update);
    const verdict = update._meta?.["acp-agent/verdict"] as Verdict | undefined;
    if (verdict && !this.starting) this.turnEnded(verdict);
    this.around.changed();
  }

  private turnEnded({ changed }: Verdict): void {
    for (const name of changed) void this.around.buffers.catchUp(resolvePath(this.cwd, name));
    if (this.resumed) this.refreshReview();
    this.resumed = false;
  }

  private ask<T>(signal: AbortSignal, make: (reply: (answer: T) => void) => Question): Promise<T> {
    return new Promise((resolve) => {
      const question = make((answer) => {
        if (!this.questions.includes(question)) return;
        this.questions = this.questions.filter((each) => each !== question);
        resolve(answer);
        this.around.changed();
      });
      this.questions = [...this.questions, question];
      this.resumed ||=
        this.prompts.size === 0 &&
        this.transcript.lastVerdict?.verdict.outcome === "needs_approval";
      signal.addEventListener("abort", () => question.withdraw());
      if (signal.aborted) question.withdraw();
      else this.around.asked(this, question);
    });
  }

  private failed(error: unknown): void {
    if (codeOf(error) === SIGN_IN_NEEDED) this.problem = this.problemOf(error);
    // An error with a verdict has been shown as that verdict.
    else if (!(error as { data?: Record<string, unknown> }).data?.["acp-agent/verdict"]) {
      this.transcript.notice("error", messageOf(error));
    }
  }

  private async notOpened(error: unknown): Promise<void> {
    this.leaveSession();
    if (!this.daemon) this.problem ??= notStarted(this.launch.command[0] ?? "", error);
    else if (this.daemon.connected) this.problem = this.problemOf(error);
    else await this.daemon.ended;
  }

  private problemOf(error: unknown): Problem {
    const detail = messageOf(error);
    return codeOf(error) === SIGN_IN_NEEDED
      ? { kind: "sign-in", title: "Choose a model", detail, methods: this.methods }
      : { kind: "session", title: "The session could not be opened", detail };
  }

  private lost(daemon: Daemon, problem: Problem | undefined): void {
    if (daemon !== this.daemon) return;
    this.daemon = undefined;
    this.problem = problem;
    this.leaveSession();
    this.around.changed();
  }

  private leaveSession(): void {
    for (const question of this.questions) question.withdraw();
    this.transcript.interrupt();
    this.sessionId = undefined;
    this.review = undefined;
    this.prompts = new Set();
    this.resumed = false;
  }
}

function codeOf(error: unknown): number | undefined {
  return error instanceof acp.RequestError ? error.code : undefined;
}
