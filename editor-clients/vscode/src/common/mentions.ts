/** `@file` in a message: finding the one being typed, ranking files for it, and reading them all. */

const OFFERED = 30;

/** What follows the `@` that the text ends with. */
export function mentionBeingTyped(beforeCursor: string): string | undefined {
  return /(?<!\S)@([^\s"]*)$/.exec(beforeCursor)?.[1];
}

export function mention(name: string): string {
  return /\s/.test(name) ? `@"${name}"` : `@${name}`;
}

/** Each mention's possible names: as written, and without the sentence's punctuation. */
export function mentioned(text: string): string[][] {
  return [...text.matchAll(/(?<!\S)@(?:"([^"\n]+)"|(\S+))/g)].map(([, quoted, bare = ""]) =>
    quoted ? [quoted] : [bare, bare.replace(/[.,;:!?)]+$/, "")],
  );
}

/** Names that start with what was typed, then those that contain it, then scattered matches. */
export function bestFiles(typed: string, names: string[]): string[] {
  const wanted = typed.toLowerCase();
  const rank = (name: string): number => {
    if (name === wanted) return 0;
    if (name.startsWith(wanted) || name.startsWith(wanted, name.lastIndexOf("/") + 1)) return 1;
    return name.includes(wanted) ? 2 : isScatteredIn(name, wanted) ? 3 : -1;
  };
  return names
    .map((name) => ({ name, rank: rank(name.toLowerCase()) }))
    .filter(({ rank }) => rank >= 0)
    .sort((a, b) => a.rank - b.rank || a.name.length - b.name.length)
    .slice(0, OFFERED)
    .map(({ name }) => name);
}

function isScatteredIn(name: string, letters: string): boolean {
  let next = 0;
  return [...letters].every((letter) => {
    next = name.indexOf(letter, next) + 1;
    return next > 0;
  });
}
