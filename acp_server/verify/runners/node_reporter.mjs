// A reporter for `node --test` that writes the same lines as node_probe.cjs.
import { relative, resolve } from "node:path";

const folder = process.env.ACP_FOLDER;
const line = (fields) => `${JSON.stringify(fields)}\n`;

export default async function* (events) {
  const open = new Map(); // For each file, the titles of the tests that have started.
  yield line({ start: true });
  for await (const { type, data } of events) {
    if (!["test:start", "test:pass", "test:fail"].includes(type)) continue;
    const titles = [...(open.get(data.file) ?? []).slice(0, data.nesting), data.name];
    open.set(data.file, titles);
    if (type === "test:start") continue;
    const { error, type: kind } = data.details ?? {};
    if (error ? error.failureType === "subtestsFailed" : kind === "suite" && !data.skip) continue;
    const path = (data.file ?? "").replace(/^file:\/\//, "");
    // Node counts a file without results as a test. One that exits early even passes.
    const isFile = resolve(titles[0]) === path;
    yield line({
      file: path && relative(folder, path),
      titles: isFile ? [] : titles,
      status: data.skip || data.todo || (isFile && !error) ? "skipped" : error ? "failed" : "passed",
      detail: error ? String(error.cause?.stack ?? error.cause ?? error) : "",
    });
  }
  yield line({ end: true });
}
