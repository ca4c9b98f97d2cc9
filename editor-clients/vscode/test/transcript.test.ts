import assert from "node:assert/strict";
import { test } from "node:test";
import { Transcript } from "../src/host/transcript";

function played(...updates) {
  const transcript = new Transcript("/project");
  for (const update of updates) transcript.apply(update);
  return transcript;
}

function says(messageId, text, _meta) {
  return {
    sessionUpdate: "agent_message_chunk",
    messageId,
    content: { type: "text", text },
    _meta,
  };
}

function edits(oldText, status = "completed") {
  const content = [{ type: "diff", path: "/project/a.py", oldText, newText: "new\n" }];
  return { sessionUpdate: "tool_call", toolCallId: oldText, title: "Edit", status, content };
}

const ENDS = says("v", "Done", { "acp-agent/verdict": { outcome: "unverified" } });

test("chunks join by message, and only what changed is sent again", () => {
  const transcript = played(says("1", "a"), says("1", "b"), says("2", "c"));
  assert.deepEqual(
    transcript.takeChanged().map(([, item]) => item.text),
    ["ab", "c"],
  );
  transcript.apply(says("2", "d"));
  assert.deepEqual(transcript.takeChanged(), [[1, { type: "agent", text: "cd" }]]);
});

test("a resumed call keeps its card, and a new call with an old id gets its own", () => {
  const { items } = played(edits("0", "pending"), edits("0"), edits("0", "failed"));
  assert.deepEqual(
    items.map(({ status }) => status),
    ["completed", "failed"],
  );
});

test("a verdict loses its review once it is undone", () => {
  const transcript = played(ENDS);
  transcript.reviewed({ verdictId: "v", files: [{ name: "a.py", after: "x" }], undone: [] });
  assert.deepEqual(transcript.lastVerdict.review.files, [{ name: "a.py" }]);
  transcript.reviewed({ verdictId: null, files: [], undone: ["v"] });
  assert.deepEqual(
    [transcript.lastVerdict.review, transcript.lastVerdict.undone],
    [undefined, true],
  );
});

test("endless output keeps its end", () => {
  const output = (data) => ({
    sessionUpdate: "tool_call_update",
    toolCallId: "c",
    _meta: { terminal_output: { data } },
  });
  const [call] = played(output("x".repeat(100_000)), output("end")).items;
  assert.ok(call.output.length < 50_000 && call.output.endsWith("xend"));
});
