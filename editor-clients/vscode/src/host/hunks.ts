/**
 * A change as hunks that can be taken one by one. Pure functions.
 *
 * Invariant: which hunks are taken is read from the proposal's text, so the sidebar's
 * checkboxes, the diff editor's arrows and the user's typing cannot disagree.
 */

import { diffArrays } from "diff";
import type { DiffLine, DiffPreview, HunkPreview } from "../common/state";

/** Replaces the old lines from `start` up to `end`, counted from 0. Lines keep their ends. */
export interface Hunk {
  start: number;
  end: number;
  lines: string[];
}

export interface Choice extends Hunk {
  taken: boolean;
}

const PATIENCE_MS = 500;
const HUNKS_SHOWN = 20;
const LINES_SHOWN = 40;

function splitLines(text: string): string[] {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}

export function hunksBetween(before: string, after: string): Hunk[] {
  const [old, fresh] = [splitLines(before), splitLines(after)];
  const parts = diffArrays(old, fresh, { timeout: PATIENCE_MS });
  if (!parts) return [{ start: 0, end: old.length, lines: fresh }];
  const hunks: Hunk[] = [];
  let at = 0;
  for (const part of parts) {
    const end = part.added ? at : at + part.value.length;
    if (part.added || part.removed) {
      const last = hunks.at(-1);
      const hunk = last?.end === at ? last : { start: at, end, lines: [] };
      if (hunk !== last) hunks.push(hunk);
      hunk.end = end;
      if (part.added) hunk.lines = hunk.lines.concat(part.value);
    }
    at = end;
  }
  return hunks;
}

/** The hunks of `current`, and between them the offered ones that it has left out. */
export function choices(before: string, current: string, offered: Hunk[] = []): Choice[] {
  const taken = hunksBetween(before, current);
  const isLeftOut = (hunk: Hunk) => !taken.some((t) => t.start <= hunk.end && hunk.start <= t.end);
  const leftOut = offered.filter(isLeftOut);
  return [
    ...taken.map((hunk) => ({ ...hunk, taken: true })),
    ...leftOut.map((hunk) => ({ ...hunk, taken: false })),
  ].sort((a, b) => a.start - b.start);
}

/** The text with the chosen hunks applied. */
export function compose(before: string, all: Choice[]): string {
  const old = splitLines(before);
  let [text, at] = ["", 0];
  for (const hunk of all.filter((each) => each.taken)) {
    text += old.slice(at, hunk.start).join("") + hunk.lines.join("");
    at = hunk.end;
  }
  return text + old.slice(at).join("");
}

/** `base` with the changes of both texts, or nothing if they change the same line. */
export function merged(base: string, ours: string, theirs: string): string | undefined {
  if (theirs === base || theirs === ours) return ours;
  const both = [...hunksBetween(base, ours), ...hunksBetween(base, theirs)];
  const distinct = new Map(both.map((hunk) => [JSON.stringify(hunk), { ...hunk, taken: true }]));
  const all = [...distinct.values()].sort((a, b) => a.start - b.start || a.end - b.end);
  const collide = all.some((hunk, index) => hunk.start < (all[index - 1]?.end ?? 0));
  return collide ? undefined : compose(base, all);
}

export function toggled(all: Choice[], index: number): Choice[] {
  return all.map((hunk, at) => (at === index ? { ...hunk, taken: !hunk.taken } : hunk));
}

/** The index of the hunk nearest to a line of the composed text; -1 if there is none. */
export function nearest(all: Choice[], line: number): number {
  let shift = 0;
  const spans = all.map((hunk) => {
    const first = hunk.start + shift;
    const length = hunk.taken ? hunk.lines.length : hunk.end - hunk.start;
    shift += length - (hunk.end - hunk.start);
    return { first, length };
  });
  return closest(spans, line);
}

/** The index of the run of lines nearest to a line; -1 if there is none. */
export function closest(spans: { first: number; length: number }[], line: number): number {
  const distances = spans.map(({ first, length }) =>
    Math.max(first - line, line - (first + Math.max(length, 1) - 1), 0),
  );
  return distances.indexOf(Math.min(...distances));
}

export function preview(name: string, before: string, all: Choice[]): DiffPreview {
  const old = splitLines(before);
  const taken = all.filter((hunk) => hunk.taken);
  return {
    name,
    added: taken.reduce((sum, hunk) => sum + hunk.lines.length, 0),
    removed: taken.reduce((sum, hunk) => sum + hunk.end - hunk.start, 0),
    hunks: all.slice(0, HUNKS_SHOWN).map((hunk) => previewHunk(old, hunk)),
    hiddenHunks: Math.max(all.length - HUNKS_SHOWN, 0),
  };
}

function previewHunk(old: string[], hunk: Choice): HunkPreview {
  const signed = (sign: DiffLine["sign"], lines: string[]) =>
    lines.map((line) => ({ sign, text: line.replace(/\r?\n$/, "") }));
  const context = old.slice(Math.max(hunk.start - 1, 0), hunk.start).filter((line) => line.trim());
  const lines = [
    ...signed(" ", context),
    ...signed("-", old.slice(hunk.start, hunk.end)),
    ...signed("+", hunk.lines),
  ];
  return {
    line: hunk.start + 1,
    taken: hunk.taken,
    lines: lines.slice(0, LINES_SHOWN),
    hidden: Math.max(lines.length - LINES_SHOWN, 0),
  };
}
