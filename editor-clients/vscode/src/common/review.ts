/** The daemon's review of a turn, as docs/editors.md describes it. */

export interface ReviewHunk {
  id: string;
  oldStart: number;
  oldLines: number;
  newStart: number;
  newLines: number;
}

export interface FileTotals {
  path: string;
  name: string;
  status: "created" | "changed" | "deleted";
  added: number;
  removed: number;
}

export interface ReviewFile extends FileTotals {
  before: string | null;
  after: string | null;
  hunks: ReviewHunk[];
}

export interface Review {
  turn: string | null;
  files: ReviewFile[];
  unseen: string;
  verdictId: string | null;
  outdated: boolean;
  unrun: { path: string; start: number; end: number }[];
  failures: { test: string; path: string | null; line: number | null }[];
  undone: string[];
}
