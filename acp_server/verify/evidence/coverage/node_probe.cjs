// Reports which changed statements ran, from V8's own counters.
//
// Node loads this before every program of a check. It reads the code as V8 got it, and follows its
// source map, so it needs no help from the runner or compiler that made that code.
const { appendFileSync, readFileSync, readdirSync, statSync } = require("fs");
const { basename, dirname, join, resolve } = require("path");
const { fileURLToPath } = require("url");
const { MessagePort, isMainThread } = require("worker_threads");

const { parse, stringify } = JSON; // A test may mock them.
const root = readFileSync(join(__dirname, "root"), "utf8");
// By the file's name: each statement's line, column and last line, or null if it runs on loading.
const targets = parse(readFileSync(join(__dirname, "targets"), "utf8"));
const TOOLS = /\/(npm|npx|yarn|pnpm|tsc|eslint|prettier|standard|xo|rollup)(-cli)?(\.[cm]?js)?$/;
// What jest and vitest put before a module's first line, which its source map knows nothing of.
const WRAPPER = /^(\(\{"Object\.<anonymous>":function\(.*?\)\{|'use strict';async \(.*?\)=>\{\{)/;
const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

const said = new Set();
const places = new Map(); // For each script: where the statements are in it.
let session;
let debugging = false;
let othersCount = false; // Taking the counters resets them, so the project's own tool goes first.

function say(...fields) {
  const line = stringify(fields);
  if (!said.has(line)) appendFileSync(join(__dirname, "..", "keep", "javascript"), `${line}\n`);
  said.add(line);
}

function ask(method, parameters) {
  let answer;
  session.post(method, parameters, (_, result) => (answer = result));
  return answer;
}

function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

const pathOf = (url) => (url.startsWith("file:") ? fileURLToPath(url) : url.replace(/\?.*/, ""));
const nameOf = (path) => (path.startsWith(`${root}/`) ? path.slice(root.length + 1) : "");
const textOf = (path) => readFileSync(path, "utf8").replace(/^\uFEFF/, "");
const plain = (text) => text.replace(/^\uFEFF/, "").replace(/\r\n/g, "\n");

function lineStarts(text) {
  return [0, ...Array.from(text.matchAll(/\n/g), (end) => end.index + 1)];
}

function mapOf(code, path) {
  const at = code.lastIndexOf("# sourceMappingURL=");
  const url = at < 0 ? "" : /=(\S*)/.exec(code.slice(at))[1];
  if (!url) return undefined;
  const inline = url.startsWith("data:");
  const file = inline ? path : resolve(dirname(path), url);
  const map = attempt(() => parse(inline ? Buffer.from(url.split(",").pop(), "base64").toString() : textOf(file)));
  if (!map || !map.sources) return undefined;
  const paths = map.sources.map((source) => resolve(dirname(file), map.sourceRoot || "", pathOf(source || "")));
  // A compiler that works in memory may name its one source in any way.
  const isOwn = paths.length === 1 && basename(paths[0]) === basename(path) && nameOf(path) in targets;
  return { ...map, paths: isOwn ? [path] : paths };
}

function* numbers(segment) {
  let [value, shift] = [0, 0];
  for (const character of segment) {
    const digit = DIGITS.indexOf(character);
    [value, shift] = [value + ((digit & 31) << shift), shift + 5];
    if (digit & 32) continue;
    yield value & 1 ? -(value >>> 1) : value >>> 1;
    [value, shift] = [0, 0];
  }
}

// For each line of one source: its mapped columns, each with an offset in the code.
function offsetsByLine(map, source, code) {
  const [starts, lines, now] = [lineStarts(code), new Map(), [0, 0, 0, 0, 0]];
  starts[0] = (WRAPPER.exec(code) || [""])[0].length;
  map.mappings.split(";").forEach((segments, row) => {
    now[0] = 0;
    for (const segment of segments.split(",")) {
      const steps = [...numbers(segment)];
      steps.forEach((step, field) => (now[field] += step));
      if (steps.length < 4 || now[1] !== source) continue;
      if (!lines.has(now[2] + 1)) lines.set(now[2] + 1, []);
      lines.get(now[2] + 1).push([now[3], starts[row] + now[0]]);
    }
  });
  return lines;
}

// The offsets of a statement's first mapped token. There are none if a bundler dropped it.
function mappedOffsets(lines, [first, column, last]) {
  for (let line = first; line <= last; line++) {
    const later = (lines.get(line) || []).filter(([at]) => line > first || at >= column);
    const nearest = later.reduce((least, [at]) => Math.min(least, at), Infinity);
    if (later.length) return later.filter(([at]) => at === nearest).map(([, offset]) => offset);
  }
  return [];
}

function isCurrent(map, source, path) {
  const content = (map.sourcesContent || [])[source];
  if (typeof content === "string") return plain(content) === plain(textOf(map.paths[source]));
  return statSync(path).mtimeMs >= statSync(map.paths[source]).mtimeMs;
}

function codeOf(scriptId) {
  if (!debugging) {
    debugging = true; // For good: to switch the debugger off would drop the counters.
    ask("Debugger.enable");
    ask("Debugger.setSkipAllPauses", { skip: true });
  }
  return ask("Debugger.getScriptSource", { scriptId }).scriptSource;
}

// Each changed file in a script, with the offsets of each of its statements.
function locate(scriptId, path) {
  const name = nameOf(path);
  const built = name in targets ? undefined : attempt(() => mapOf(textOf(path), path));
  if (!said.has(stringify(["loaded", name]))) say(built ? "built" : "loaded", name);
  if (!(name in targets || (built && built.paths.some((each) => nameOf(each) in targets)))) return [];
  const code = codeOf(scriptId);
  const start = name in targets ? code.indexOf(textOf(path).replace(/^#!/, "")) : -1;
  if (start >= 0) {
    const starts = lineStarts(textOf(path));
    const shift = start - (textOf(path).startsWith("#!") ? 2 : 0);
    return [[name, targets[name].map((point) => point && [shift + starts[point[0] - 1] + point[1]])]];
  }
  const map = mapOf(code, path);
  const found = (map ? map.paths : []).flatMap((source, index) => {
    if (!(nameOf(source) in targets && isCurrent(map, index, path))) return [];
    const lines = offsetsByLine(map, index, code);
    return [[nameOf(source), targets[nameOf(source)].map((point) => point && mappedOffsets(lines, point))]];
  });
  if (!found.length) say("unmapped", name);
  return found;
}

function hasRun(ranges, offset) {
  const around = ranges.filter((range) => range.startOffset <= offset && offset < range.endOffset);
  const size = (range) => range.endOffset - range.startOffset;
  return around.length > 0 && around.reduce((best, each) => (size(each) <= size(best) ? each : best)).count > 0;
}

function record(scripts) {
  for (const { scriptId, url, functions } of scripts) {
    const path = attempt(() => pathOf(url)) || "";
    if (!nameOf(path) || nameOf(path).includes("node_modules/")) continue;
    if (!places.has(scriptId)) places.set(scriptId, attempt(() => locate(scriptId, path)));
    if (!places.get(scriptId)) say("unmapped", nameOf(path));
    const ranges = functions.flatMap((each) => each.ranges);
    for (const [name, statements] of places.get(scriptId) || []) {
      say("mapped", name);
      statements.forEach((offsets, index) => {
        if (!offsets || offsets.some((offset) => hasRun(ranges, offset))) say("ran", name, index);
      });
    }
  }
}

// With c8 and the like, Node writes the counters to files, which the project's tool adds up.
function takeThroughFiles(folder) {
  const own = () => (attempt(() => readdirSync(folder)) || []).filter((file) => file.includes(`-${process.pid}-`));
  const known = own();
  require("v8").takeCoverage();
  for (const file of own()) if (!known.includes(file)) record(parse(textOf(join(folder, file))).result);
}

function overhearOthers({ prototype }) {
  const { post } = prototype;
  prototype.post = function (method, ...rest) {
    const answer = rest[rest.length - 1];
    if (this !== session && method === "Profiler.startPreciseCoverage") othersCount = true;
    if (this !== session && method === "Profiler.takePreciseCoverage" && typeof answer === "function") {
      rest[rest.length - 1] = (error, taken) => {
        attempt(() => record(taken.result));
        answer(error, taken);
      };
    }
    return post.call(this, method, ...rest);
  };
}

// A runner may kill a worker as soon as it has answered, so the counters are taken before that.
function takeBeforeAnswers(owner, method, take) {
  const send = owner[method];
  owner[method] = function (message, ...rest) {
    const ofPool = message && ("taskId" in Object(message) || message.type === "testfileFinished");
    const ofJest = process.env.JEST_WORKER_ID && Array.isArray(message) && message[0] === 0;
    if (ofJest || (ofPool && process.env.VITEST)) take();
    return send.call(this, message, ...rest);
  };
}

function start() {
  const { Session } = require("inspector");
  const folder = process.env.NODE_V8_COVERAGE;
  const takeOwn = () => othersCount || record(ask("Profiler.takePreciseCoverage").result);
  const take = () => attempt(() => (folder ? takeThroughFiles(folder) : takeOwn()));
  session = new Session();
  session.connect();
  if (!folder) {
    ask("Profiler.enable");
    ask("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  }
  overhearOthers(Session);
  if (process.send) takeBeforeAnswers(process, "send", take);
  if (!isMainThread) takeBeforeAnswers(MessagePort.prototype, "postMessage", take);
  process.on("exit", take);
  // A test may kill a server that it started, whose counters are then lost.
  const program = nameOf(process.argv[1] || "");
  if (isMainThread && program && !program.includes("node_modules/")) {
    say("started", `${process.pid}`);
    process.on("exit", () => attempt(() => say("ended", `${process.pid}`)));
  }
}

if (!TOOLS.test(process.argv[1] || "")) attempt(start);
