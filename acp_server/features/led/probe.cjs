// Runs in the project's Node, and records what some statements give. See probe.py for the outcomes.
// It is copied into a trial tree, beside a JSON file that names the modules and the statements.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const timers = require("node:timers/promises");
const url = require("node:url");
const util = require("node:util");
const vm = require("node:vm");

const PATIENCE = 3000; // Milliseconds for one statement.
const CRASHES = /Cannot (read|set) prop|is not (a function|defined|iterable)|timed out|call stack/;
const stem = __filename.replace(/\.cjs$/, "");

/** @param {unknown} value */
const spelt = (value) => util.inspect(value, { breakLength: Infinity }).slice(0, 200);

/** Whether two values are the same, whatever their objects' prototypes. */
function same(/** @type {unknown} */ a, /** @type {unknown} */ b) {
  try {
    return util.isDeepStrictEqual(structuredClone(a), structuredClone(b));
  } catch {
    return util.isDeepStrictEqual(a, b);
  }
}

/** @param {string} statement */
async function outcome(statement) {
  /** @type {string[] | undefined} */
  let checked;
  const deepEqual = async (/** @type {unknown} */ given, /** @type {unknown} */ wanted) => {
    const seen = await given;
    checked = [same(seen, wanted) ? "held" : "false", spelt(seen)];
  };
  Object.assign(globalThis, { assert: { deepEqual } });
  try {
    // A `const` could not take a name that the module has given.
    const code = statement.replace(/^(const|let)\b/, "var");
    const started = vm.runInThisContext(code, { timeout: PATIENCE });
    const value = await Promise.race([started, timers.setTimeout(PATIENCE, "it never ends")]);
    return checked ?? ["ran", spelt(value)];
  } catch (error) {
    const { name, message } = Object(error);
    // Only the engine's own messages show a crash. Any other error was thrown on purpose.
    const crashed = CRASHES.test(message);
    const kind = name === "ReferenceError" ? "NameError" : name;
    return [crashed ? "raised" : "refused", `${kind}: ${message}`.slice(0, 200)];
  }
}

async function record() {
  const job = JSON.parse(fs.readFileSync(`${stem}.json`, "utf8"));
  for (const [file, names] of job.modules) {
    const loaded = await import(url.pathToFileURL(path.join(__dirname, file)).href);
    const main = loaded.default ?? loaded;
    const own = Object.fromEntries(names.map((/** @type {string} */ name) => [name, main]));
    const given = { ...own, [main.name]: main, ...main, ...loaded };
    for (const [name, value] of Object.entries(given)) Reflect.set(globalThis, name, value);
  }
  const outcomes = [];
  for (const statement of job.statements) outcomes.push(await outcome(statement));
  fs.writeFileSync(`${stem}.out`, JSON.stringify(outcomes));
}

// A module that Node cannot load, such as most TypeScript, leaves no outcomes.
record().finally(() => process.exit());
