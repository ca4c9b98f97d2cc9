import assert from "node:assert/strict";
import { test } from "node:test";
import {
  choices,
  compose,
  hunksBetween,
  merged,
  nearest,
  preview,
  toggled,
} from "../src/host/hunks";

const BEFORE = "a\nb\nc\nd\ne\n";
const PROPOSED = "A\nA2\nb\nd\nE\n";

function toggle(current, index) {
  return compose(BEFORE, toggled(choices(BEFORE, current, hunksBetween(BEFORE, PROPOSED)), index));
}

test("a hunk can be left out and taken again", () => {
  assert.equal(toggle(PROPOSED, 1), "A\nA2\nb\nc\nd\nE\n");
  assert.equal(toggle(toggle(PROPOSED, 1), 1), PROPOSED);
  assert.equal([0, 1, 2].reduce(toggle, PROPOSED), BEFORE);
});

test("leaving out one hunk keeps what the user typed in another", () => {
  assert.equal(toggle("mine\nb\nd\nE\n", 2), "mine\nb\nd\ne\n");
});

test("the cursor picks the nearest hunk, counting the lines that earlier ones add", () => {
  const all = choices(BEFORE, PROPOSED);
  assert.deepEqual(
    [0, 1, 3, 4, 9].map((line) => nearest(all, line)),
    [0, 0, 1, 2, 2],
  );
});

test("whatever the texts, taking all gives the proposal and taking none the original", () => {
  const texts = ["", "\n", "a", "a\n", "a\nb", "b\na\n", "a\na\na\n", "\n\na\n", "a\rb\n"];
  for (const before of texts) {
    for (const after of texts) {
      assert.equal(compose(before, choices(before, after)), after);
      assert.equal(compose(before, choices(before, before, hunksBetween(before, after))), before);
    }
  }
});

test("a preview says how much it does not show", () => {
  const long = "x\n".repeat(100);
  const { added, hunks } = preview("new.txt", "", choices("", long));
  assert.deepEqual([added, hunks[0].lines.length, hunks[0].hidden], [100, 40, 60]);
});

test("an edit merges with typing on other lines, and with itself, but not on its own line", () => {
  assert.equal(merged("a\nb\n", "A\nb\n", "a\nb!\n"), "A\nb!\n");
  assert.equal(merged("a\n", "a\nb\n", "a\ntyped"), "a\nb\ntyped");
  assert.equal(merged("a\n-\nb\n", "A\n-\nb\n", "A\n-\nb!\n"), "A\n-\nb!\n");
  assert.equal(merged("a\n", "A\n", "a!\n"), undefined);
});
