/** What can be completed at the cursor, a `/command` or an `@file`, and the list that offers it. */

import { useEffect, useState } from "preact/hooks";
import { mention, mentionBeingTyped } from "../common/mentions";
import type { ToView, ViewState } from "../common/state";
import { inert } from "../common/text";
import { host } from "./host";

export interface Offer {
  /** What it replaces, just before the cursor. */
  typed: string;
  text: string;
  name: string;
  about: string;
}

export function useOffers(beforeCursor: string, commands: ViewState["commands"]): Offer[] {
  const [found, setFound] = useState<{ typed: string; names: string[] }>();
  const typed = mentionBeingTyped(beforeCursor);
  useEffect(() => {
    const receive = ({ data }: MessageEvent<ToView>) => data.type === "files" && setFound(data);
    addEventListener("message", receive);
    return () => removeEventListener("message", receive);
  }, []);
  useEffect(() => {
    if (typed === undefined) setFound(undefined);
    else host.postMessage({ type: "findFiles", typed });
  }, [typed]);
  if (typed === undefined) return commandOffers(beforeCursor, commands);
  return (found?.typed === typed ? found.names : []).map((path) => {
    const cut = path.lastIndexOf("/");
    const [name, about] = [path.slice(cut + 1), path.slice(0, Math.max(cut, 0))];
    return { typed: `@${typed}`, text: mention(path), name, about };
  });
}

function commandOffers(text: string, commands: ViewState["commands"]): Offer[] {
  const typed = /^\/(\S*)$/.exec(text)?.[1];
  if (typed === undefined) return [];
  const rank = ({ name }: { name: string }) => (name === typed ? -1 : name.indexOf(typed));
  return commands
    .filter(({ name }) => name.includes(typed))
    .sort((a, b) => rank(a) - rank(b))
    .map(({ name, input, description }) => ({
      typed: text,
      text: `/${name}`,
      name: `/${name}`,
      about: `${input?.hint ?? ""} ${description}`,
    }));
}

export function Offers(props: { offers: Offer[]; chosen: Offer; take(offer: Offer): void }) {
  return (
    <div class="offers" id="offers" role="listbox" aria-label="Completions">
      {props.offers.map((offer, index) => {
        const chosen = offer === props.chosen;
        return (
          <button
            type="button"
            role="option"
            id={`offer-${index}`}
            tabIndex={-1}
            aria-selected={chosen}
            ref={(row) => void (chosen && row?.scrollIntoView({ block: "nearest" }))}
            onClick={() => props.take(offer)}
          >
            <b>{inert(offer.name)}</b>
            <span class="clip">{inert(offer.about)}</span>
          </button>
        );
      })}
    </div>
  );
}
