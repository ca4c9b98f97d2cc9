/** The sidebar: it draws the state that the host sends, and reports what the user does. */

import { render } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { BLANK, type Item, type ToView, type ViewState } from "../common/state";
import { count, inert } from "../common/text";
import { CallRow } from "./call";
import { Composer } from "./composer";
import { FormCard } from "./form";
import { host, presses } from "./host";
import { Markdown } from "./markdown";
import { Action, Icon, Tool } from "./parts";
import { PermissionCard } from "./permission";
import { ProblemCard } from "./problem";
import { VerdictCard } from "./verdict";
import "./style/index.css";

const PLAN_ICONS = {
  pending: "circle-large",
  in_progress: "arrow-circle-right",
  completed: "pass good",
};

function App({ state, items }: { state: ViewState; items: Item[] }) {
  const usable = state.problem?.kind !== "untrusted" && state.problem?.kind !== "no-folder";
  const lastPrompt = items.findLast((item) => item.type === "user")?.text ?? "";
  return (
    <>
      {state.folder && (
        <div class="folder">
          <Tool icon="root-folder" title="Folder" onClick={presses("pickFolder")}>
            {inert(state.folder)}
          </Tool>
        </div>
      )}
      {usable && <Log state={state} items={items} />}
      <div class="dock" aria-live="polite">
        {state.problem && <ProblemCard problem={state.problem} />}
        {state.tasks.map(({ kind, title }) => (
          <p class="task quiet" title="Running in the background">
            <Icon name={kind === "command" ? "terminal" : "hubot"} />
            <span class="clip">{inert(title)}</span>
            <Icon name="loading codicon-modifier-spin" />
          </p>
        ))}
        {state.plan.length > 0 && <Plan state={state} />}
        {state.questionsElsewhere > 0 && (
          <Action onClick={presses("showQuestion")}>
            {count(state.questionsElsewhere, "question")} in another folder
          </Action>
        )}
        {state.questions
          .slice(0, 1)
          .map((question) =>
            question.type === "form" ? (
              <FormCard key={question.id} question={question} />
            ) : (
              <PermissionCard key={question.id} question={question} />
            ),
          )}
      </div>
      {usable && <Composer state={state} lastPrompt={lastPrompt} />}
    </>
  );
}

/** It follows the end, unless the user has scrolled up to read. */
function Log({ state, items }: { state: ViewState; items: Item[] }) {
  const box = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  const lastTop = useRef(0);
  const follow = () => following.current && box.current?.scrollTo(0, box.current.scrollHeight);
  const prompts = items.filter((item) => item.type === "user").length;
  useLayoutEffect(() => {
    following.current = true;
  }, [prompts]);
  useLayoutEffect(() => void follow());
  useLayoutEffect(() => new ResizeObserver(follow).observe(box.current as HTMLElement), []);
  function onScroll() {
    const { scrollTop, scrollHeight, clientHeight } = box.current as HTMLElement;
    const atEnd = scrollHeight - scrollTop - clientHeight < 8;
    following.current = atEnd || (following.current && scrollTop >= lastTop.current);
    lastTop.current = scrollTop;
  }
  const working = state.starting || (state.busy && !state.questions.length);
  return (
    <div
      class="log"
      ref={box}
      role="log"
      aria-label="Conversation"
      aria-busy={working}
      onScroll={onScroll}
    >
      {!items.length && !state.starting && !state.problem && <Welcome />}
      {items.map((item, index) => (
        <Row item={item} index={index} idle={item.type === "verdict" && !state.busy} />
      ))}
      {working && (
        <p class="working quiet">
          <Icon name="loading codicon-modifier-spin" /> {state.starting ? "Starting" : "Working"}
        </p>
      )}
    </div>
  );
}

/** An item that has not changed is not drawn again. */
function Row({ item, index, idle }: { item: Item; index: number; idle: boolean }) {
  return useMemo(() => draw(item, index, idle), [item, index, idle]);
}

function draw(item: Item, index: number, idle: boolean) {
  switch (item.type) {
    case "user":
      return (
        <div class="user">
          {inert(item.text)}
          <div class="chips">
            {item.attachments.map((name) => (
              <span class="chip">
                <span class="clip">{inert(name)}</span>
              </span>
            ))}
          </div>
        </div>
      );
    case "agent":
      return <Markdown text={item.text} />;
    case "thought":
      return (
        <details class="thought">
          <summary class="fold">
            <Icon name="lightbulb" />
            <span class="clip">Thinking</span>
            <Icon name="chevron-right" />
          </summary>
          <div class="body">{inert(item.text.trim())}</div>
        </details>
      );
    case "notice":
      return (
        <p class="notice">
          <Icon name={{ error: "error bad", warning: "warning wary" }[item.severity] ?? "info"} />
          <span>{inert(item.text)}</span>
        </p>
      );
    case "verdict":
      return <VerdictCard turn={item} item={index} idle={idle} />;
    case "call":
      return <CallRow call={item} item={index} />;
  }
}

function Plan({ state: { plan, questions } }: { state: ViewState }) {
  const done = plan.filter(({ status }) => status === "completed").length;
  return (
    <details class="plan" open={done < plan.length && !questions.length}>
      <summary class="fold">
        <Icon name="checklist" />
        <span class="clip">
          Plan: {done} of {plan.length} done
        </span>
        <Icon name="chevron-right" />
      </summary>
      <ul>
        {plan.map(({ content, status }) => (
          <li class={status}>
            <Icon name={PLAN_ICONS[status]} />
            {inert(content)}
          </li>
        ))}
      </ul>
    </details>
  );
}

function Welcome() {
  return (
    <div class="welcome">
      <Icon name="checklist" />
      <h2>What shall we change?</h2>
      <p class="quiet">
        Describe a task. Each turn ends with a verdict from the project's own tests.
      </p>
      <Tool icon="history" title="Earlier sessions" onClick={presses("pickSession")}>
        Earlier sessions
      </Tool>
    </div>
  );
}

const items: Item[] = [];
const root = document.getElementById("app") as HTMLElement;

addEventListener("message", ({ data }: MessageEvent<ToView>) => {
  if (data.type === "state") {
    items.length = data.length;
    for (const [index, item] of data.changed) items[index] = item;
    render(<App state={data.state} items={items} />, root);
  } else if (data.type === "focus") {
    root.querySelector<HTMLElement>(data.target === "question" ? ".question" : "textarea")?.focus();
  }
});
render(<App state={{ ...BLANK, starting: true }} items={items} />, root);
host.postMessage({ type: "ready" });
