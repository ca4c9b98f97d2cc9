// Reports test results from inside a JavaScript runner, whichever script has started it.
//
// Node loads this before every program of a check. It acts only in a runner's own process, and then
// switches itself off, so that a runner that a test starts is not counted.
const { EventEmitter } = require("events");
const { appendFileSync, existsSync, readFileSync, realpathSync } = require("fs");
const { join, relative, resolve } = require("path");
const { isMainThread } = require("worker_threads");

const { stringify } = JSON; // A test may mock it.
const folder = process.env.ACP_NODE_PROBE;
const id = `${Date.now()}.${process.pid}`;
const report = join(__dirname, "out", `results.${id}`);

const write = (line) => appendFileSync(report, `${stringify(line)}\n`);
const listed = (name) => readFileSync(join(__dirname, name), "utf8").split("\0").filter(Boolean);
const selected = () => listed("files").map((file) => resolve(folder, file));
const switchOff = () => delete process.env.ACP_NODE_PROBE;

function record(file, titles, status, detail = "") {
  write({ file: file ? relative(folder, file) : "", titles, status, detail });
}

// jest and vitest write the same JSON.
function watchJson(flags) {
  const results = join(__dirname, `json.${id}`);
  const files = selected().map((file) => relative(process.cwd(), file));
  process.argv.push(...(files.length ? ["--passWithNoTests", ...flags(results), ...files] : flags(results)));
  switchOff();
  write({ start: true });
  process.on("exit", () => existsSync(results) && convert(JSON.parse(readFileSync(results))));
}

function watchVitest() {
  const words = process.argv;
  const bail = words.findIndex((word) => /^--bail(=|$)/.test(word));
  if (bail >= 0) words.splice(bail, words[bail] === "--bail" ? 2 : 1); // It takes a flag only once.
  watchJson((file) => ["--run", "--bail=0", "--reporter=default", "--reporter=json", `--outputFile.json=${file}`]);
}

function convert({ testResults, wasInterrupted }) {
  for (const { name, status, message, assertionResults: tests } of testResults) {
    for (const test of tests) {
      const outcome = ["passed", "failed"].includes(test.status) ? test.status : "skipped";
      const detail = (test.failureMessages || []).join("\n");
      record(name, [...test.ancestorTitles, test.title], outcome, detail);
    }
    if (status === "failed" && tests.every((test) => test.status !== "failed")) {
      record(name, [], "failed", message);
    }
  }
  if (!wasInterrupted) write({ end: true });
}

// Listening to mocha's runner leaves the project's own reporter in place.
function watchMocha() {
  const { emit } = EventEmitter.prototype;
  EventEmitter.prototype.emit = function (event, ...rest) {
    if (event === "start" && this.suite) {
      EventEmitter.prototype.emit = emit;
      listenToMocha(this);
    }
    return emit.call(this, event, ...rest);
  };
}

function listenToMocha(runner) {
  const files = selected();
  const wanted = (each) => !files.length || files.includes(each.file);
  runner.suite.suites = runner.suite.suites.filter(wanted);
  runner.suite.tests = runner.suite.tests.filter(wanted);
  // Before version 4, mocha has no titlePath.
  const titles = (each) => (each && !each.root ? [...titles(each.parent), each.title] : []);
  const as = (status) => (test, error) => {
    const file = test.file || (test.parent && test.parent.file);
    record(file, titles(test), status, error ? String(error.stack || error.message) : "");
  };
  switchOff();
  write({ start: true });
  runner.on("pass", as("passed")).on("fail", as("failed")).on("pending", as("skipped"));
  const keepGoing = (suite) => suite.bail(false).suites.forEach(keepGoing);
  keepGoing(runner.suite); // An old failure would hide all after it.
  runner.prependListener("end", () => runner._abort || write({ end: true })); // Its own may exit.
}

// A copy of what is printed, since a script may pipe it through a formatter.
function watchTap(...flags) {
  const print = process.stdout.write;
  process.argv.push(...flags);
  switchOff();
  appendFileSync(report, "TAP version 13\n");
  process.stdout.write = function (text, ...rest) {
    appendFileSync(report, text);
    return print.call(this, text, ...rest);
  };
}

// `node --test` takes reporters only at its start, so it is started again with ours.
function restartNodeTest() {
  const own = `${process.env.NODE_OPTIONS} ${process.execArgv.join(" ")}`;
  const flags = [`--test-reporter=${join(__dirname, "reporter.mjs")}`, `--test-reporter-destination=${report}`];
  if (!own.includes("--test-reporter")) flags.push("--test-reporter=spec");
  if (!own.includes("--test-reporter-destination")) flags.push("--test-reporter-destination=stdout");
  if (process.env.ACP_RUNNER === "node") flags.push(...listed("arguments"));
  switchOff();
  const words = [...flags, ...process.execArgv, ...process.argv.slice(1)];
  const { status } = require("child_process").spawnSync(process.execPath, words, { stdio: "inherit" });
  process.exit(status === null ? 1 : status);
}

// An old failure in one package would hide the later ones. For a single package, the same flag
// would make pnpm exit with 0 whatever happened.
function keepPnpmGoing() {
  const words = ` ${process.argv.slice(2).join(" ")} `;
  if (/ (-r|--recursive|-F|--filter)[ =]/.test(words) && / test[ :]/.test(words)) process.argv.splice(2, 0, "--no-bail");
}

const RUNNERS = {
  jest: [
    /\/(jest(-cli)?\/bin\/jest|react-scripts\/scripts\/test)\.js$/,
    () => watchJson((file) => ["--ci", "--bail=0", "--watchAll=false", "--json", `--outputFile=${file}`]),
  ],
  vitest: [
    /\/vitest\/vitest\.mjs$/,
    watchVitest,
  ],
  mocha: [/\/mocha\/(bin\/_?mocha(\.js)?|lib\/cli\/cli\.c?js)$/, watchMocha],
  ava: [/\/ava\/(entrypoints\/)?cli\.m?js$/, () => watchTap("--tap", "--no-fail-fast")],
  tape: [/\/tape\/bin\/tape$/, watchTap],
};

const hasReporters = () => process.allowedNodeEnvironmentFlags.has("--test-reporter");

if (folder && isMainThread && process.execArgv.includes("--test") && hasReporters()) {
  restartNodeTest();
} else if (folder && isMainThread && existsSync(process.argv[1] || "")) {
  const program = realpathSync(process.argv[1]);
  if (/\/pnpm\.[cm]?js$/.test(program)) keepPnpmGoing();
  for (const [name, [pattern, watch]] of Object.entries(RUNNERS)) {
    if (!pattern.test(program)) continue;
    process.env.CI = process.env.CI || "true"; // Or it would write the snapshots that are missing.
    watch();
    if (name === process.env.ACP_RUNNER) process.argv.push(...listed("arguments"));
  }
}
