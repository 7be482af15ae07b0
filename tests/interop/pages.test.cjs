// The pages, in headless Chromium.
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { mkdtempSync, readFileSync, rmSync, writeFileSync } = require("node:fs");
const { tmpdir } = require("node:os");
const path = require("node:path");
const { after, before, test } = require("node:test");
const { pathToFileURL } = require("node:url");
const axe = require("axe-core");
const { chromium } = require("playwright-core");

const DAY_MS = 86_400_000;
const folder = mkdtempSync(path.join(tmpdir(), "agenttrace-"));
const example = (name) => readFileSync(path.join(__dirname, "../../examples", name), "utf8").trim().split("\n").map(JSON.parse);
const session = example("session.jsonl");
let browser;
let pages = 0;

before(async () => {
  const args = ["--disable-background-networking", "--disable-component-update", "--disable-quic"];
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args });
});
after(() => browser.close().then(() => rmSync(folder, { recursive: true })));

const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const call = (tool, duration_ms, more = {}) => ({
  tool,
  started_at_ms: 0,
  duration_ms,
  status: more.error ? "error" : "ok",
  ...more,
});
const section = (page, title) => page.locator("section", { has: page.getByRole("heading", { name: title }) });
const names = (section) => section.locator("tbody tr:not(.stand-in):visible td:first-child").allTextContents();
const sort = (section, name) => section.getByRole("button", { name, exact: true }).click();

async function open(events, { verb = "report", flags = [], input = "trace.json", width = 1200, ...options } = {}) {
  const file = path.join(folder, `${pages++}.html`);
  writeFileSync(path.join(folder, input), input.endsWith(".jsonl") ? events.map((it) => JSON.stringify(it)).join("\n") : JSON.stringify(events));
  execFileSync(process.env.AGENTTRACE, [verb, input, "-o", file, ...flags], { cwd: folder });
  const page = await browser.newPage({ viewport: { width, height: 800 }, ...options });
  const [requests, errors] = [[], []];
  page.on("request", (request) => requests.push(request.url()));
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => errors.push(message.text()));
  await page.goto(pathToFileURL(file).href);
  assert.deepEqual([requests, errors], [[pathToFileURL(file).href], []]);
  return page;
}

test("text stays text", async () => {
  const hostile = [
    "<script>window.broken = true</script>",
    '"><img src=missing.png onerror="window.broken = true">',
    "</style></td></table><h1>&amp; 日本語",
  ];
  const events = hostile.flatMap((tool, rank) => times(9, () => call(tool, 10 ** (4 - rank), { subtool: tool, error: tool, session: "s" })));
  const page = await open(events, { flags: ["--by", "tool", "--where", "session!=<img src=x>"] });
  assert.deepEqual(await names(section(page, "Tools by")), hostile.flatMap((tool) => [tool, tool]));
  assert.deepEqual(await names(section(page, "Groups")), hostile);
  assert.match(await page.locator("#findings").textContent(), /<script>window/);
  assert.match(await page.locator(".filter").textContent(), /session!=<img src=x>/);
  assert.deepEqual(await page.evaluate(() => [window.broken, document.images.length]), [undefined, 0]);
});

test("every tool, cause and group can be reached, searched and sorted", async () => {
  const word = (index) => [...index.toString(26)].map((digit) => "ghijklmnopqrstuvwxyzGHIJKL"[parseInt(digit, 26)]).join("");
  const events = times(1100, (index) => [
    call(`tool ${index}`, 9000 - index, { session: `s${index}` }),
    call(`tool ${index}`, 9000 - index, { session: `s${index}`, error: `no ${word(index)} here` }),
  ]);
  const page = await open([...events.flat(), call("quick", 1, { error: "always" })], { flags: ["--by", "session"] });
  for (const [title, rows, query] of [
    ["Tools by", 1101, "tool 1099"],
    ["Failures by cause", 1101, `no ${word(1099)} here`],
    ["Groups", 1101, "s1099"],
  ]) {
    const table = section(page, title);
    await table.getByRole("searchbox").fill(query);
    assert.equal((await names(table)).length, 1, title);
    await table.getByRole("searchbox").fill("");
    await table.locator(".more").click();
    assert.equal((await names(table)).length, rows, title);
    await table.locator(".more").click();
    assert.doesNotMatch(await table.textContent(), /agenttrace /);
  }
  await sort(section(page, "Tools by"), "failed");
  assert.equal((await names(section(page, "Tools by")))[0], "quick");
});

test("past the cap, the page says what it holds", async () => {
  const page = await open(times(2005, (index) => call(`tool ${index}`, index + 1)));
  assert.match(await page.locator("body").textContent(), /\(5 more\).*a table holds 2,000 rows/s);
});

test("subtools sort within their tool", async () => {
  const calls = (tool, subtool, count) => times(count, () => call(tool, 1000 / count ** 2, { subtool }));
  const tools = section(await open([calls("a", "a1", 1), calls("a", "a2", 2), calls("b", "b1", 5), calls("b", "b2", 10)].flat()), "Tools by");
  assert.deepEqual(await names(tools), ["a", "a1", "a2", "b", "b1", "b2"]);
  await sort(tools, "calls");
  assert.deepEqual(await names(tools), ["b", "b2", "b1", "a", "a2", "a1"]);
  await sort(tools, "calls");
  assert.deepEqual(await names(tools), ["a", "a1", "a2", "b", "b1", "b2"]);
});

test("long names and paths are whole, and a long example is marked", async () => {
  const [tool, input] = [`mcp__${"a_long_server_name_".repeat(6)}__get`, `${"long-".repeat(40)}.json`];
  const error = `${"compiling\n".repeat(300)}before\nerror: the cause\nafter\n${"more\n".repeat(300)}`;
  const page = await open([call(tool, 5, { error })], { input });
  const causes = section(page, "Failures by cause");
  const copied = (cell) => cell.selectText().then(() => page.evaluate(() => String(getSelection()).trim()));
  assert.equal(await copied(causes.locator("td.name")), tool);
  assert.equal(await copied(causes.locator("td.path")), `${input} byte 1`);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 1200);
  await causes.locator("summary").click();
  assert.match(await causes.locator("pre").innerText(), /^….*before\nerror: the cause\nafter.*…$/s);
});

test("the timeline has axes and a dated peak, and gives each range to keys and touch", async () => {
  const days = [0, 4, 4, 5, 399];
  const page = await open(days.map((day) => call("a", 1, { started_at_ms: (20_000 + day) * DAY_MS })), { hasTouch: true });
  const timeline = section(page, "Timeline");
  assert.deepEqual(await timeline.locator(".peak").allTextContents(), ["Peak: 3 calls, 2024-10-08 to 2024-10-12"]);
  assert.deepEqual(await timeline.locator(".scale span").allTextContents(), ["3", "0"]);
  assert.equal(await timeline.locator(".times span").first().textContent(), "2024-10-04");
  assert.equal(await timeline.locator(".failures").count(), 0);
  await timeline.getByRole("slider").press("ArrowRight");
  assert.equal(await timeline.locator("output").textContent(), "2024-10-08 to 2024-10-12: 3 calls, 0 failures");
  await timeline.locator(".timeline span").last().tap();
  assert.equal(await timeline.locator("output").textContent(), "2025-11-04 to 2025-11-08: 1 call, 0 failures");
});

test("durations stand at their ticks, on a scale that is named", async () => {
  const tools = section(await open([call("slow", 10_000), call("quick", 100)]), "Tools by");
  assert.match(await tools.locator("th.distribution").textContent(), /log scale/);
  for (const [row, tick] of ["10s", "100ms"].entries()) {
    const bar = await tools.locator("svg path:not(.grid)").nth(row).boundingBox();
    const label = await tools.locator("th .ticks").getByText(tick, { exact: true }).boundingBox();
    assert.ok(Math.abs(label.x + label.width / 2 - bar.x - bar.width / 2) < bar.width, tick);
  }
});

test("nothing scrolls sideways or is off screen, at any width", async () => {
  const long = call(`mcp__${"name_".repeat(30)}`, 10 ** 7, { error: "word".repeat(80), started_at_ms: session[0].started_at_ms });
  for (const width of [320, 390, 768, 1150, 1200, 1920]) {
    const page = await open([...session, long], { width, flags: ["--by", "tool,subtool"] });
    const outside = await page.evaluate(() =>
      [...document.querySelectorAll("section :is(td, th, code, .times span)")]
        .filter((it) => it.getBoundingClientRect().right > it.closest("section").getBoundingClientRect().right)
        .map((it) => it.textContent),
    );
    assert.deepEqual([outside, await page.evaluate(() => document.documentElement.scrollWidth)], [[], width]);
  }
});

test("the keyboard reaches sections and headers, and shows where it is", async () => {
  const page = await open(session);
  await page.getByRole("link", { name: "Failures by cause" }).press("Enter");
  const causes = section(page, "Failures by cause");
  assert.ok(await causes.evaluate((it) => it.matches(":target")));
  const header = causes.getByRole("button", { name: "time", exact: true });
  await header.press("Enter");
  assert.deepEqual(
    await header.evaluate((it) => [it.parentElement.ariaSort, getComputedStyle(it).outlineStyle]),
    ["descending", "solid"],
  );
});

test("on paper, the bars stay and the ink is dark", async () => {
  const page = await open([...session, ...times(30, (index) => call(`tool ${index}`, 1))], { colorScheme: "dark" });
  await page.emulateMedia({ media: "print" });
  for (const bar of [".track i", ".timeline i"]) {
    assert.equal(await page.locator(bar).first().evaluate((it) => getComputedStyle(it).printColorAdjust), "exact");
  }
  assert.equal(await page.evaluate(() => getComputedStyle(document.body).color), "rgb(27, 33, 43)");
  assert.equal(await section(page, "Tools by").locator("tbody tr:not(.stand-in):not(:visible), .stand-in:visible").count(), 0);
  assert.ok((await names(section(page, "Tools by"))).includes("tool 29"));
});

test("axe-core finds nothing, light or dark, wide or narrow", async () => {
  const backgrounds = new Set();
  for (const [colorScheme, width] of [["light", 1200], ["dark", 1200], ["light", 390], ["dark", 390]]) {
    const page = await open(session, { colorScheme, width, flags: ["--since", "2026-01-01"] });
    await page.evaluate(axe.source);
    const { violations, passes } = await page.evaluate(() => window.axe.run());
    assert.deepEqual(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`), []);
    assert.ok(passes.length > 20);
    backgrounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
  }
  assert.equal(backgrounds.size, 2);
});

test("the words are plain", async () => {
  const one = await open([call("a", 1, { error: "no" }), call("a", 1, { started_at_ms: 9000 }), call("b", 1)]);
  const text = await one.locator("body").textContent();
  assert.match(text, /3 calls of 2 tools; 1 failed.*Peak: 1 failure,/s);
  const notes = (await section(await open(session), "Tools by").locator(".note").allTextContents()).join();
  for (const term of ["share", "work"]) assert.match(notes, new RegExp(`${term}: \\w`));
});

test("a finding opens onto its calls, with their arguments only if those were asked for", async () => {
  const record = (type, second, block) => ({
    type,
    parentUuid: null,
    sessionId: "s",
    timestamp: new Date(Date.UTC(2026, 0, 1, 0, 0, second)).toISOString(),
    message: { id: `m${second}`, content: [block] },
  });
  const log = [
    record("assistant", 0, { type: "tool_use", id: "a", name: "Edit", input: { file_path: "/private/plan.md" } }),
    record("user", 90, { type: "tool_result", tool_use_id: "a", content: "done" }),
  ];
  for (const flags of [[], ["--arguments"]]) {
    const page = await open(log, { flags });
    const finding = page.locator("#findings li").first();
    assert.equal(await finding.locator("tbody tr:visible").count(), 0);
    await finding.locator("summary").click();
    assert.match(await finding.locator("tbody tr:visible").innerText(), /Edit.*1m28s.*trace\.json/s);
    assert.equal((await page.content()).includes("/private/plan.md"), flags.length > 0);
  }
});

test("the timeline says what it covers, and its ranges differ however short they are", async () => {
  const undated = times(7, () => call("a", 1, { unknown: ["started_at_ms"] }));
  for (const start of [1100, 20_000 * DAY_MS]) {
    const timeline = section(await open([...undated, ...times(3, (index) => call("a", 1, { started_at_ms: start + 9 * index }))]), "Timeline");
    assert.match(await timeline.textContent(), /covers 3 of the 10 calls/);
    const [from, to] = (await timeline.locator(".peak").textContent()).split(", ")[1].split(" to ");
    assert.notEqual(from, to);
  }
});

test("the rows in view add up while others are folded", async () => {
  const subtools = times(40, (index) => times(index + 1, () => call("Bash", 100, { subtool: `git ${index}` })));
  const tools = section(await open([...subtools.flat(), call("Bash", 1), ...times(30, (index) => call(`tool ${index}`, 1))]), "Tools by");
  const sum = (rows) =>
    tools.locator(`tbody tr${rows}:visible [data-label=calls]`).evaluateAll((cells) => cells.reduce((sum, it) => sum + Number(it.dataset.value), 0));
  assert.deepEqual([await sum(".nested"), await sum(":not(.nested)")], [821, 851]);
});

test("a list that is cut says so", async () => {
  const events = times(120, (index) => times(3, () => call(`tool ${index}`, 5, { error: "no" })));
  for (const [flags, note] of [[[], /top 100; a report keeps no more/], [["--top", "7"], /top 7;/]]) {
    assert.match(await section(await open(events.flat(), { flags }), "Retry streaks").textContent(), note);
  }
  assert.match(await section(await open(events.slice(0, 9).flat(), { flags: ["--top", "7"] }), "Retry streaks").textContent(), /2 more streaks/);
});

test("on a narrow screen, each picture of durations has its axis", async () => {
  const tools = section(await open([call("slow", 10_000), call("quick", 100)], { width: 800 }), "Tools by");
  const cell = tools.locator("td.distribution").first();
  const bar = await cell.locator("svg path:not(.grid)").boundingBox();
  const label = await cell.getByText("10s", { exact: true }).boundingBox();
  assert.ok(Math.abs(label.x + label.width / 2 - bar.x - bar.width / 2) < bar.width);
});

test("search finds a subtool by its whole name, sees no hidden text, and says when nothing matches", async () => {
  const events = ["git add", "git push", "make", "ls", "cat", "rm"].map((subtool) => call("Bash", 5, { subtool }));
  const tools = section(await open(events), "Tools by");
  await tools.getByRole("searchbox").fill("Bash: git add");
  assert.deepEqual(await names(tools), ["Bash", "git add"]);
  await tools.getByRole("searchbox").fill("most often");
  assert.deepEqual([await names(tools), await tools.getByRole("status").textContent()], [[], "No row matches “most often”."]);
});

test("the reader's place is kept after folding, and the focus is never under the header", async () => {
  const page = await open(times(300, (index) => call(`tool ${index}`, 1, { error: `no\n${"long ".repeat(9)}` })));
  const causes = section(page, "Failures by cause");
  await causes.locator(".more").click();
  const summary = causes.locator("summary").nth(150);
  await causes.locator("summary").nth(151).evaluate((it) => {
    it.focus();
    scrollBy(0, it.getBoundingClientRect().top - 40);
  });
  await page.keyboard.press("Shift+Tab");
  const header = await causes.locator("th").first().boundingBox();
  assert.ok((await summary.boundingBox()).y >= header.y + header.height);

  await causes.locator(".more").click();
  const { y } = await causes.locator(".more").boundingBox();
  assert.ok(y > 0 && y < 800, `the button is at ${y}`);
});

const OF_EXAMPLES = [
  ["claude-code.jsonl", "report", []],
  ["claude-code.jsonl", "show", ["--run", "fix", "--full"]],
  ["claude-code.jsonl", "show", ["--run", "fix", "--run", "bump"]],
  ["runs.jsonl", "report", []],
  ["runs.jsonl", "show", ["--run", "runs.jsonl#1"]],
  ["runs.jsonl", "compare", ["--split", "checkpoint=v1,v2"]],
  ["spans.jsonl", "report", ["--by", "service.version"]],
  ["spans.jsonl", "show", ["--run", "6cad"]],
  ["spans.jsonl", "compare", ["--split", "service.version=2.3.0,2.4.0"]],
];

test("every page of transcripts, evaluations and spans fits a phone and passes axe-core, with all opened", async () => {
  for (const [input, verb, flags] of OF_EXAMPLES) {
    for (const [colorScheme, width] of [["dark", 390], ["light", 1200]]) {
      const page = await open(example(input), { input, verb, flags, colorScheme, width });
      await page.evaluate(() => document.querySelectorAll("details").forEach((it) => (it.open = true)));
      await page.evaluate(axe.source);
      const { violations } = await page.evaluate(() => window.axe.run());
      const found = [violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`), await page.evaluate(() => document.documentElement.scrollWidth)];
      assert.deepEqual(found, [[], width], `${verb} ${input}`);
      assert.match(await page.title(), /^agenttrace \w+: \S/);
      await page.close();
    }
  }
});

test("the keyboard opens the costliest session to its steps, and reads the height of the context", async () => {
  const input = "claude-code.jsonl";
  const report = await open(example(input), { input });
  const steps = section(report, "Costliest sessions").locator("details").first();
  assert.equal(await steps.locator("tbody tr:visible").count(), 0);
  await steps.locator("summary").press("Enter");
  assert.match(await steps.innerText(), /fix-login.*Prompt 1.*cache break/s);

  const context = section(await open(example(input), { input, verb: "show", flags: ["--run", "fix"] }), "Height of the context");
  await context.getByRole("slider").press("End");
  assert.match(await context.locator("output").textContent(), /^2026-03-10 [\d:]+: [\d,]+ tokens$/);
});

test("a waterfall's bars stand where their steps ran, and a step's text stays text", async () => {
  const hostile = '<img src=x onerror="window.broken = true">';
  const events = [call("first", 250), call(hostile, 500, { started_at_ms: 500, error: `${hostile}\nagain` })];
  const page = await open(events, { verb: "show" });
  const [track, bar] = await Promise.all([".bar .track", ".bar i"].map((it) => page.locator(it).last().boundingBox()));
  for (const share of [(bar.x - track.x) / track.width, bar.width / track.width]) assert.ok(Math.abs(share - 0.5) < 0.02, String(share));
  assert.equal(await page.locator("td.step > span").last().textContent(), hostile);
  assert.deepEqual(await page.evaluate(() => [window.broken, document.images.length]), [undefined, 0]);
});

test("columns sort as numbers, and a folded row adds up as the program does", async () => {
  const events = times(40, (index) => call("a", 1234 * (index + 1) ** 2, { step: String(index * 7), input_tokens: 900 * index }));
  const flags = ["--by", "step"];
  const groups = section(await open(events, { flags }), "Groups");
  const figures = async (row) => (await row.locator("td.number").allTextContents()).filter(Boolean);
  const rest = section(await open(events, { flags: [...flags, "--top", "15"] }), "Groups").locator("tr.tail");
  const folded = await figures(groups.locator(".stand-in"));
  assert.ok(folded.length >= 2);
  for (const figure of folded) assert.ok((await figures(rest)).includes(figure), figure);
  await sort(groups, "step");
  assert.deepEqual((await names(groups)).slice(0, 4), ["0", "7", "14", "21"]);
});

test("a line break that a message has written out is a line break", async () => {
  const causes = section(await open([call("a", 1, { error: String.raw`error: no\nsee C:\new\notes` })]), "Failures by cause");
  await causes.locator("summary").click();
  assert.equal(await causes.locator("pre").innerText(), `error: no\n${String.raw`see C:\new\notes`}`);
});
