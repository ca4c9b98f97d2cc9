/** A permission request: the diff or the command, and every option that the daemon offers. */

import { useEffect, useState } from "preact/hooks";
import type { DiffPreview, PermissionView } from "../common/state";
import { inert } from "../common/text";
import { answerWith, host, sends } from "./host";
import { Markdown } from "./markdown";
import { Action, Counts, HunkLines, Icon, More, Tool } from "./parts";

export function PermissionCard({ question }: { question: PermissionView }) {
  const { id, diff, command, options, position } = question;
  const [note, setNote] = useState(question.note);
  useEffect(sends({ type: "drawn", id }), [id]);
  function write(text: string) {
    setNote(text);
    host.postMessage({ type: "note", id, text });
  }
  const answer = (option: string) => () => answerWith({ type: "answer", id, option });
  const yes = options.find(({ kind }) => kind === "allow_once");
  const no = options.find(({ kind }) => kind === "reject_once");
  return (
    <section class="card question" aria-label="Question" tabIndex={-1} data-seen={question.seen}>
      <header>
        <Icon name="bell-dot" />
        <h2>{command === question.title ? "Run this command?" : inert(question.title)}</h2>
        {position && <span class="counts quiet">{`${position.number} of ${position.total}`}</span>}
        {diff && <Counts diffs={[diff]} />}
        {diff && (
          <Tool
            icon="diff-single"
            title="Open the diff"
            onClick={sends({ type: "openProposal", id })}
          />
        )}
      </header>
      <div class="subject">
        {diff && <Hunks id={id} diff={diff} />}
        {command && !question.markdown.includes(command) && (
          <pre class="output">{inert(command)}</pre>
        )}
        {question.markdown && <Markdown text={question.markdown} />}
      </div>
      <input
        type="text"
        aria-label="Note for the model"
        placeholder="Note for the model (optional)"
        value={note}
        onInput={(event) => write(event.currentTarget.value)}
      />
      <div class="actions">
        {yes && (
          <Action look="primary" onClick={answer(yes.optionId)}>
            {diff && yes.optionId === "allow_once"
              ? acceptance(diff, question.amended)
              : inert(yes.name)}
          </Action>
        )}
        {no && <Action onClick={answer(no.optionId)}>{inert(no.name)}</Action>}
        {options
          .filter((option) => option !== yes && option !== no)
          .map(({ optionId, name }) => (
            <Action look="minor" onClick={answer(optionId)}>
              {inert(name)}
            </Action>
          ))}
      </div>
    </section>
  );
}

function acceptance({ hunks, hiddenHunks }: DiffPreview, amended: boolean): string {
  const taken = hunks.filter((hunk) => hunk.taken).length;
  if (taken < hunks.length && !hiddenHunks) return `Accept ${taken} of ${hunks.length}`;
  return amended ? "Accept as edited" : "Accept";
}

function Hunks({ id, diff }: { id: number; diff: DiffPreview }) {
  const all = diff.hunks.length + diff.hiddenHunks;
  return (
    <div class="hunks">
      {diff.hunks.map((hunk, index) => (
        <div class={hunk.taken ? "hunk" : "hunk left-out"}>
          <label>
            <input
              type="checkbox"
              checked={hunk.taken}
              onChange={sends({ type: "toggleHunk", id, index })}
            />
            Line {hunk.line}
            {all > 1 && `, change ${index + 1} of ${all}`}
            {!hunk.taken && ", left out"}
          </label>
          <HunkLines hunk={hunk} />
        </div>
      ))}
      <More number={diff.hiddenHunks} noun="more change" />
    </div>
  );
}
