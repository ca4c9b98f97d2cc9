/** A tool call: one line, which unfolds to its output or its diff. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Call } from "../common/state";
import { inert, terminalText } from "../common/text";
import { sends } from "./host";
import { Markdown } from "./markdown";
import { Counts, HunkLines, Icon, More, Tool } from "./parts";

const ICONS: Record<string, string> = {
  read: "file",
  edit: "edit",
  delete: "trash",
  move: "arrow-right",
  search: "search",
  execute: "terminal",
  think: "lightbulb",
  fetch: "globe",
  switch_mode: "arrow-swap",
};

/** A call, and its place in the transcript. */
interface Placed {
  call: Call;
  item: number;
}

function isUnapplied(call: Call): boolean {
  const edits = call.diffs.length > 0 || ["edit", "delete", "move"].includes(call.kind);
  return edits && call.status === "failed" && !call.partlyApplied;
}

export function CallRow({ call, item }: Placed) {
  const [chosen, choose] = useState<boolean>();
  const running = call.status === "in_progress";
  const open = chosen ?? (running && Boolean(call.output)); // Output shows while it comes.
  const icon = running ? "loading codicon-modifier-spin" : (ICONS[call.kind] ?? "tools");
  return (
    <div class={`call ${call.status}${isUnapplied(call) ? " left-out" : ""}`}>
      <div class="row">
        <button type="button" class="fold" aria-expanded={open} onClick={() => choose(!open)}>
          <Icon name={icon} />
          <span class={call.command ? "clip mono" : "clip"}>{inert(call.title)}</span>
          <Ending call={call} />
          <Icon name={open ? "chevron-down" : "chevron-right"} />
        </button>
        <Jump call={call} item={item} />
      </div>
      {open && <Body call={call} item={item} />}
    </div>
  );
}

function Ending({ call }: { call: Call }) {
  if (call.status === "failed") {
    const words = call.partlyApplied ? "partly applied" : "failed";
    return <span class="bad counts">{isUnapplied(call) ? "not applied" : words}</span>;
  }
  if (call.exitCode) return <span class="bad counts">exit {call.exitCode}</span>;
  return call.diffs.length && call.status === "completed" ? <Counts diffs={call.diffs} /> : null;
}

function Jump({ call, item }: Placed) {
  if (call.diffs.length === 1 && call.status !== "pending")
    return <DiffButton call={call} item={item} index={0} />;
  if (!call.location || call.diffs.length) return null;
  const { path, line } = call.location;
  return <Tool icon="go-to-file" title="Open" onClick={sends({ type: "openFile", path, line })} />;
}

function DiffButton({ call, item, index, name }: Placed & { index: number; name?: string }) {
  const open = sends({ type: "openEdit", item, index, applied: !isUnapplied(call) });
  return (
    <Tool icon="diff-single" title="Show the edit" onClick={open}>
      {name}
    </Tool>
  );
}

function Body({ call, item }: Placed) {
  return (
    <div class="body">
      {call.command && !call.title.includes(call.command) && (
        <pre class="output">$ {inert(call.command)}</pre>
      )}
      {call.diffs.map((diff, index) => (
        <div class="hunks">
          {call.diffs.length > 1 && (
            <DiffButton call={call} item={item} index={index} name={inert(diff.name)} />
          )}
          {diff.hunks.map((hunk) => (
            <HunkLines hunk={hunk} />
          ))}
          <More number={diff.hiddenHunks} noun="more change" />
        </div>
      ))}
      {call.output && <Output text={call.output} />}
      {call.markdown && <Markdown text={call.markdown} />}
    </div>
  );
}

function Output({ text }: { text: string }) {
  const box = useRef<HTMLPreElement>(null);
  useLayoutEffect(() => box.current?.scrollTo(0, box.current.scrollHeight), [text]);
  return (
    <pre class="output" ref={box}>
      {terminalText(text).trimEnd()}
    </pre>
  );
}
