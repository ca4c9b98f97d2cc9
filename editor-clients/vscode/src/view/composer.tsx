/** Where the user writes, with completion, attachments and the pickers. */

import { useEffect, useRef, useState } from "preact/hooks";
import type { ToView, ViewState } from "../common/state";
import { inert } from "../common/text";
import { type Offer, Offers, useOffers } from "./completion";
import { host, presses, sends } from "./host";
import { Icon, Tool } from "./parts";

const SELECTOR_ICONS: Record<string, string> = { mode: "shield", model: "chip" };

export function Composer({ state, lastPrompt }: { state: ViewState; lastPrompt: string }) {
  const [text, setText] = useState(host.getState()?.draft ?? "");
  /** Where the cursor was at the last keystroke; at 0, nothing is completed. */
  const [caret, setCaret] = useState(0);
  const [row, setRow] = useState(0);
  const box = useRef<HTMLTextAreaElement>(null);
  const offers = useOffers(text.slice(0, caret), state.commands);
  const chosen = offers[row % offers.length];

  function write(draft: string, at = 0) {
    setText(draft);
    setCaret(at);
    setRow(0);
    host.setState({ draft });
    box.current?.focus();
  }

  function complete(offer: Offer) {
    box.current?.setRangeText(`${offer.text} `, caret - offer.typed.length, caret, "end");
    write(box.current?.value ?? "");
  }

  function send() {
    host.postMessage({ type: "send", text: box.current?.value.trim() ?? "" });
    write("");
  }

  function actionOf(key: string): (() => void) | undefined {
    if (chosen) {
      if (key === "ArrowDown") return () => setRow(row + 1);
      if (key === "ArrowUp") return () => setRow(row + offers.length - 1);
      if (key === "Escape") return () => setCaret(0);
      const completes = key === "Tab" || (key === "Enter" && chosen.typed !== chosen.text);
      if (completes) return () => complete(chosen);
    }
    if (key === "ArrowUp" && !text) return () => write(lastPrompt);
    if (key === "Escape" && state.busy) return presses("cancel");
    return key === "Enter" ? send : undefined;
  }

  function onKeyDown(event: KeyboardEvent) {
    const action = event.isComposing || event.shiftKey ? undefined : actionOf(event.key);
    if (action) event.preventDefault();
    action?.();
  }

  useEffect(() => {
    const restore = ({ data }: MessageEvent<ToView>) => {
      if (data.type === "unsent") write(`${data.text}\n${box.current?.value}`.trim());
    };
    addEventListener("message", restore);
    return () => removeEventListener("message", restore);
  }, []);

  return (
    <div class="composer">
      {chosen && <Offers offers={offers} chosen={chosen} take={complete} />}
      <Attachments names={state.attachments} />
      <textarea
        ref={box}
        aria-label="Message"
        aria-controls="offers"
        aria-activedescendant={chosen && `offer-${offers.indexOf(chosen)}`}
        placeholder={
          state.busy ? "Add to this turn, or Esc to stop" : "Ask. / for commands, @ for files"
        }
        value={text}
        onInput={({ currentTarget }) => write(currentTarget.value, currentTarget.selectionStart)}
        onKeyDown={onKeyDown}
        onPaste={pasteImages}
      />
      <Toolbar state={state} send={send} />
    </div>
  );
}

function pasteImages(event: ClipboardEvent) {
  for (const file of event.clipboardData?.files ?? []) {
    if (!/^image\/(png|jpeg|gif|webp)$/.test(file.type)) continue;
    const reader = new FileReader();
    reader.onload = () => {
      const data = String(reader.result).split(",")[1] ?? "";
      host.postMessage({ type: "pasteImage", mimeType: file.type, data });
    };
    reader.readAsDataURL(file);
  }
}

function Attachments({ names }: { names: string[] }) {
  return (
    <div class="chips">
      {names.map((name, index) => (
        <span class="chip">
          <span class="clip">{inert(name)}</span>
          <Tool icon="close" title="Remove" onClick={sends({ type: "detach", index })} />
        </span>
      ))}
    </div>
  );
}

function Toolbar({ state, send }: { state: ViewState; send(): void }) {
  return (
    <div class="toolbar">
      <Tool icon="attach" title="Attach" onClick={presses("attach")} />
      {state.selectors.map(({ id, name, value }) => (
        <Tool
          icon={SELECTOR_ICONS[id] ?? "settings"}
          title={`${name}: ${value}`}
          onClick={sends({ type: "pick", id })}
        >
          {inert(value)}
        </Tool>
      ))}
      <span class="gap" />
      {state.usage && <Usage usage={state.usage} />}
      {state.busy && <Tool icon="debug-stop" title="Stop" onClick={presses("cancel")} />}
      <Tool icon="send" title="Send" onClick={send} />
    </div>
  );
}

function Usage({ usage: { used, size, cost } }: { usage: NonNullable<ViewState["usage"]> }) {
  const percent = Math.min(Math.round((100 * used) / (size || 1)), 100);
  const spent = cost ? `, ${cost.amount.toFixed(2)} ${cost.currency} so far` : "";
  const title = `Context: ${used.toLocaleString("en")} of ${size.toLocaleString("en")} tokens${spent}`;
  return (
    <span class={percent >= 80 ? "usage wary" : "usage quiet"} title={title}>
      <Icon name="pie-chart" />
      {percent}%
    </span>
  );
}
