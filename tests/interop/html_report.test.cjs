// The HTML report, in headless Chromium.
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { mkdtempSync, rmSync } = require("node:fs");
const { tmpdir } = require("node:os");
const path = require("node:path");
const { test } = require("node:test");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const hostile = [
  "<script>window.broken = true</script>",
  '"><img src=missing.png onerror="window.broken = true">',
  "</style></td></table><h1>&amp; 日本語",
];

test("the page is self-contained, sorts, follows the colour scheme, and keeps text as text", async (t) => {
  const folder = mkdtempSync(path.join(tmpdir(), "agenttrace-"));
  const file = path.join(folder, "report.html");
  // The most called tool takes the least time.
  const events = hostile.flatMap((tool, rank) =>
    Array.from({ length: 9 + rank }, (_, index) => ({
      tool,
      subtool: tool,
      started_at_ms: index * 1000,
      duration_ms: 10 ** (3 - rank) + index,
      status: "error",
      error: tool,
    })),
  );
  execFileSync(process.env.AGENTTRACE, ["report", "-o", file], { input: JSON.stringify(events) });

  const args = ["--disable-background-networking", "--disable-component-update", "--disable-quic"];
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args });
  t.after(() => browser.close().then(() => rmSync(folder, { recursive: true })));
  const page = await browser.newPage();
  const [requests, errors] = [[], []];
  page.on("request", (request) => requests.push(request.url()));
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => errors.push(message.text()));
  await page.goto(pathToFileURL(file).href);

  const tools = page.locator("table").first();
  const names = () => tools.locator("tbody td:first-child").allTextContents();
  const withSubtools = (tools) => tools.flatMap((tool) => [tool, tool]);
  assert.deepEqual(await names(), withSubtools(hostile));
  await tools.getByRole("button", { name: "calls" }).click();
  assert.deepEqual(await names(), withSubtools(hostile.toReversed()));
  await tools.getByRole("button", { name: "calls" }).click();
  assert.deepEqual(await names(), withSubtools(hostile));

  assert.equal(await page.locator(".timeline.calls i").count(), 11);
  assert.equal(await tools.locator("td.distribution:has(i)").count(), 6);
  const background = async (colorScheme) => {
    await page.emulateMedia({ colorScheme });
    return page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  };
  assert.notEqual(await background("light"), await background("dark"));

  assert.deepEqual(await page.evaluate(() => [window.broken, document.images.length]), [undefined, 0]);
  assert.deepEqual([requests, errors], [[pathToFileURL(file).href], []]);
});
