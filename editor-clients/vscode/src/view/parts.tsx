/** Small pieces that several cards share. */

import type { ComponentChildren } from "preact";
import type { HunkPreview } from "../common/state";
import { count, inert } from "../common/text";

export function Icon({ name }: { name: string }) {
  return <i class={`codicon codicon-${name}`} aria-hidden="true" />;
}

interface ToolProps {
  icon: string;
  title: string;
  onClick(): void;
  children?: ComponentChildren;
}

/** A flat button, as in a toolbar. */
export function Tool({ icon, title, onClick, children }: ToolProps) {
  return (
    <button type="button" class="tool" title={title} aria-label={title} onClick={onClick}>
      <Icon name={icon} />
      {children && <span class="clip">{children}</span>}
    </button>
  );
}

interface ActionProps {
  look?: "primary" | "minor" | undefined;
  onClick(): void;
  children: ComponentChildren;
}

/** A double click counts once: its second half would land on the next question. */
export function Action({ look, onClick, children }: ActionProps) {
  return (
    <button
      type="button"
      class={`action ${look ?? ""}`}
      onClick={({ detail }) => detail < 2 && onClick()}
    >
      {children}
    </button>
  );
}

export function Counts({ diffs }: { diffs: { added: number; removed: number }[] }) {
  const sum = (key: "added" | "removed") => diffs.reduce((total, diff) => total + diff[key], 0);
  return (
    <span class="counts">
      <span class="good">+{sum("added")}</span> <span class="bad">−{sum("removed")}</span>
    </span>
  );
}

const LINE_CLASSES = { " ": "line", "+": "line added", "-": "line removed" };

export function HunkLines({ hunk }: { hunk: HunkPreview }) {
  return (
    <pre class="lines">
      {hunk.lines.map(({ sign, text }) => (
        <span class={LINE_CLASSES[sign]}>{`${sign} ${inert(text)}`}</span>
      ))}
      <More number={hunk.hidden} noun="more line" />
    </pre>
  );
}

export function More({ number, noun }: { number: number; noun: string }) {
  return number ? <span class="more">{count(number, noun)} in the diff editor</span> : null;
}
