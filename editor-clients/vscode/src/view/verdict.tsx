/** The card that closes a turn. */

import type { ComponentChildren } from "preact";
import type { Checks, VerdictItem } from "../common/state";
import { count, inert, sentence } from "../common/text";
import { presses, sends } from "./host";
import { Action, Counts, Icon, Tool } from "./parts";

const LISTED = 8;
const LOOKS: Record<string, [tone: string, icon: string]> = {
  verified: ["good", "pass-filled"],
  failed: ["bad", "error"],
  error: ["bad", "error"],
  unverified: ["calm", "info"],
  cancelled: ["calm", "circle-slash"],
};
const FILE_ICONS = { created: "diff-added", changed: "diff-modified", deleted: "diff-removed" };

export function VerdictCard({
  turn,
  item,
  idle,
}: {
  turn: VerdictItem;
  item: number;
  idle: boolean;
}) {
  const { id, verdict, review, undone } = turn;
  const { outcome, reason, checks } = verdict;
  if (outcome === "no_changes") return <p class="verdict quiet">No files changed.</p>;
  const [tone, icon] = LOOKS[outcome] ?? ["wary", "warning"];
  const past = undone || review?.outdated;
  const files = undone ? [] : changedFiles(turn, idle);
  return (
    <section class={`card verdict tone-${past ? "calm" : tone}`} aria-label="Verdict">
      <header>
        <Icon name={past ? "history" : icon} />
        <h2>{undone ? `Undone (was ${outcome.replaceAll("_", " ")})` : sentence(outcome)}</h2>
        {idle && Boolean(review?.files.length) && (
          <Action onClick={presses("undo")}>
            <Icon name="discard" /> Undo
          </Action>
        )}
      </header>
      {review?.outdated && (
        <p class="wary">Files have changed since. Send /verify to check again.</p>
      )}
      <p class="reason">{inert(reason)}</p>
      {checks && !undone && <Results checks={checks} item={item} />}
      <Group title="Changed" icon="diff-single" entries={files} />
      {review?.unseen && (
        <p class="wary">What commands changed is not known: {inert(review.unseen)}.</p>
      )}
      {files.length > 0 && (
        <Action onClick={sends({ type: "openReview", turn: id })}>
          Review {count(files.length, "file")} {review && <Counts diffs={review.files} />}
        </Action>
      )}
    </section>
  );
}

/** The last change has its totals and can be taken back; an earlier one only names its files. */
function changedFiles({ id: turn, verdict, review }: VerdictItem, idle: boolean): Entry[] {
  const entry = (name: string) => ({
    name,
    detail: verdict.checks?.altered?.includes(name) ? "a test or a test setting" : undefined,
    open: sends({ type: "openChanged", turn, name }),
  });
  if (!review) return verdict.changed.map(entry);
  return review.files.map((file) => ({
    ...entry(file.name),
    icon: FILE_ICONS[file.status],
    beside: (
      <>
        {file.added + file.removed > 0 ? (
          <Counts diffs={[file]} />
        ) : (
          <span class="counts quiet">{file.status}</span>
        )}
        {idle && (
          <Tool
            icon="discard"
            title={`Take back ${inert(file.name)}`}
            onClick={sends({ type: "takeBack", turn, path: file.path })}
          />
        )}
      </>
    ),
  }));
}

function Results({ checks, item }: { checks: Checks; item: number }) {
  const tests = (names: string[] = []) =>
    names.map((name) => ({
      name,
      detail: checks.locations?.[name]?.message,
      open: sends({ type: "openTest", item, test: name }),
    }));
  return (
    <>
      <p class="tally">
        <code class="clip" title={checks.command}>
          {inert(checks.command)}
        </code>
        <span class={checks.passed ? "good" : "quiet"}>{checks.passed} passed</span>
        {checks.failed > 0 && <span class="bad">{checks.failed} failed</span>}
        {checks.scope === "related" && <span class="quiet">related only</span>}
      </p>
      <Group title="Broken" icon="close bad" entries={tests(checks.broken)} />
      <Group title="No longer run" icon="question wary" entries={tests(checks.lost)} />
      <Group title="Fixed" icon="check good" entries={tests(checks.fixed)} />
      <Group title="Failed before too" icon="close quiet" entries={tests(checks.still_failing)} />
      <Group title="Flaky" icon="question wary" entries={tests(checks.flaky)} />
    </>
  );
}

interface Entry {
  name: string;
  detail?: string | undefined;
  icon?: string;
  beside?: ComponentChildren;
  open(): void;
}

function Group(props: { title: string; icon: string; entries: Entry[] }) {
  const rows = props.entries.map(({ name, detail, icon, beside, open }) => (
    <div class="listed">
      <button type="button" class="entry" onClick={open}>
        <Icon name={icon ?? props.icon} />
        <span>
          {inert(name)}
          {detail && <span class="detail mono">{inert(detail)}</span>}
        </span>
      </button>
      {beside}
    </div>
  ));
  if (!rows.length) return null;
  return (
    <div class="group">
      <h3>{props.title}</h3>
      {rows.slice(0, LISTED)}
      {rows.length > LISTED && (
        <details>
          <summary class="quiet">{rows.length - LISTED} more</summary>
          {rows.slice(LISTED)}
        </details>
      )}
    </div>
  );
}
