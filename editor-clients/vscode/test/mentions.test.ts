import assert from "node:assert/strict";
import { test } from "node:test";
import { bestFiles, mention, mentionBeingTyped, mentioned } from "../src/common/mentions";

test("a file's own name ranks above a match in its folder or a scattered one", () => {
  const names = ["m/x3.py", "form3/a.py", "pkg/M3.py", "other.py"];
  assert.deepEqual(bestFiles("m3", names), ["pkg/M3.py", "form3/a.py", "m/x3.py"]);
});

test("an address is no mention, and a name with a space survives", () => {
  assert.equal(mentionBeingTyped("write to a@b"), undefined);
  assert.equal(mentionBeingTyped("see @pk"), "pk");
  assert.deepEqual(mentioned(`${mention("my notes.txt")} and @a.py.`), [
    ["my notes.txt"],
    ["a.py.", "a.py"],
  ]);
});
