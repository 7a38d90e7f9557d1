/** Uses the built site in Chromium. Python takes seconds to start, so most tests share a page. */
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { deflateSync } from "node:zlib";
import type { Page } from "playwright-core";
import { launch, openExample, openFile, ROOT, settled, write } from "../tools/browser";

const UBER = "var uber, witness\nP(uber) = 15%\nP(witness | uber) = 0.8\nP(witness | not uber) = 0.2\n";
const ENDLESS = `${UBER}query P(witness)\nestimate P(uber | witness) with samples = 1000000000`;

const { browser, address, close } = await launch();
const context = await browser.newContext({ viewport: { width: 1360, height: 800 } });
context.setDefaultTimeout(60_000);
const requests: string[] = [];
const faults: string[] = [];
context.on("request", (request) => requests.push(request.url()));
context.on("weberror", (fault) => faults.push(String(fault.error())));
const page = await context.newPage();

const answers = () => page.locator("#answers-panel .scroll").innerText();
const program = (tab: Page = page) => tab.locator(".cm-content").innerText();
const state = (event: string) => page.locator(`[data-event="${event}"]`);
const button = (name: string, tab: Page = page) => tab.getByRole("button", { name, exact: true }).first();
const fragment = (work: object) => `#program=${deflateSync(JSON.stringify(work)).toString("base64url")}`;

async function run(text: string): Promise<void> {
  await button("New").click();
  await write(page, text);
  await settled(page);
}

async function downloaded(label: string): Promise<{ name: string; buffer: Buffer; mimeType: string }> {
  await button("Download").click();
  const [file] = await Promise.all([page.waitForEvent("download"), page.locator("#downloads").getByText(label, { exact: true }).click()]);
  return { name: file.suggestedFilename(), buffer: readFileSync(await file.path()), mimeType: "text/plain" };
}

/** A page whose Python never arrives, for what must work without it. */
async function tabWithoutPython(hash = ""): Promise<Page> {
  const tab = await context.newPage();
  await tab.route("**/python.worker.js", () => undefined);
  await tab.goto(address + hash);
  await tab.locator(".cm-line").first().waitFor();
  return tab;
}

await test("it opens on the Uber problem, and answers without numpy", async () => {
  await page.goto(address);
  assert.match(await program(), /query P\(uber \| witness\)/);
  await settled(page);
  assert.match(await answers(), /12\/29/);
  assert.equal(await page.locator(".token-keyword").first().innerText(), "var");
  await button("Show the working").click();
  await page.locator("#answers math").first().waitFor();
  assert.ok(requests.some((url) => url.endsWith("bayesdsl.zip")));
  assert.ok(!requests.some((url) => url.includes("numpy")));
});

await test("a click or a key observes a state and takes it back, with no new layout", async () => {
  await run(`${UBER}query P(uber)`);
  const arrow = await page.locator("#arrows path").first().elementHandle();
  await state("witness").click();
  await settled(page);
  assert.match(await state("uber").innerText(), /41\.4%/);
  assert.match(await answers(), /12\/29/);
  await page.keyboard.press("Enter");
  await settled(page);
  assert.match(await state("uber").innerText(), /15\.0%/);
  assert.ok(await arrow?.evaluate((path) => path.isConnected));
});

await test("mistakes are underlined, a hint applies, and names complete", async () => {
  await run(`# 🚕\n${UBER}query P(ubr)`);
  assert.equal(await page.locator(".cm-lintRange-error").innerText(), "ubr");
  await button("Change ubr to uber").click();
  await page.locator(".cm-content").press("ControlOrMeta+End");
  await page.keyboard.type("\nquery P(wi");
  await page.getByRole("option", { name: /^witness/ }).click();
  await page.keyboard.type(")");
  await settled(page);
  assert.match(await answers(), /3\/20[^]*29\/100/);
  await write(page, `var lacking\n${UBER}query P(uber)`);
  await settled(page);
  await button("Show the working").click();
  assert.doesNotMatch(await program(), /explain/, "an outdated answer edits nothing");
});

await test("a slider rewrites a number, and only overrides a formula", async () => {
  await run("let p = 9%\nlet q = 0.5\nlet r = 1 - q\nvar a\nP(a) = p * r\nquery P(a)");
  await page.getByRole("slider", { name: "p" }).press("ArrowRight");
  await page.getByRole("slider", { name: "q" }).fill("0.25");
  await settled(page);
  assert.match(await answers(), /3\/40/);
  await page.getByRole("slider", { name: "r" }).fill("0.1");
  await settled(page);
  assert.match(await answers(), /1\/100/);
  assert.match(await program(), /let p = 10%\nlet q = 0.25\nlet r = 1 - q/);
});

await test("each program of the gallery runs, or says that it needs the installed package", async () => {
  const folder = join(ROOT, "../programs");
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((path) => path.endsWith(".bayes"));
  await button("Examples").click();
  assert.equal(await page.locator(".tiles > .tile").count(), paths.length);
  await page.keyboard.press("Escape");
  for (const path of paths) {
    await openExample(page, basename(path, ".bayes"));
    const learns = /^learn /m.test(readFileSync(join(folder, path), "utf8"));
    assert.equal((await answers()).includes("pip install"), learns, path);
    assert.deepEqual(await page.locator(".problem.error").allInnerTexts(), [], path);
    assert.equal(await page.locator("#answers .result").count() > 0, !learns, path);
  }
});

await test("a model that needs polars says how to install the package", async () => {
  await run(`var a\nvar note: text\nP(a) = 0.5
table P(note = counts | a) {\n  smoothing: 1\n  given a: true, false\n  "yes": 3, 1\n}\nquery P(a | note = "yes")`);
  assert.match(await answers(), /pip install/);
});

await test("numbers that need more than 32 bits are right", async () => {
  await run("x ~ beta(2, 2)\nz ~ normal(0, 1)\nassert P(x ^ 3 + x < 5/8) ~= 0.5\nassert P(z > 1000) > 0");
  assert.equal(await page.locator(".holds").count(), 2);
  await run("z ~ normal(0, 1)\nquery P(z > 20000)\nquery ln(P(z > 20000))\nquery 1 - P(z > 20000)");
  assert.match(await answers(), /too near it for a browser[^]*too near 0 to calculate with[^]*≈ 1/);
});

await test("after New, keys go to the editor", async () => {
  await button("New").press("Enter");
  await page.keyboard.type("# a b");
  assert.equal(await program(), "# a b");
});

await test("a model and its picture download, and the model opens again", async () => {
  await run(UBER);
  assert.equal((await downloaded(".bayes")).buffer.toString(), UBER);
  assert.match((await downloaded(".svg")).buffer.toString(), /<svg[^]*29\.0%/);
  assert.equal((await downloaded(".png")).buffer.toString("latin1", 1, 4), "PNG");
  for (const ending of [".bif", ".xdsl"]) {
    await openFile(page, { ...(await downloaded(ending)), name: `from-${ending.slice(1)}${ending}` });
    assert.match(await state("witness").innerText(), /29\.0%/);
  }
});

await test("a large network fits, zooms and pans", async () => {
  const rows = Array.from({ length: 60 }, (_, n) => `var x${n + 2}\nP(x${n + 2} | x${(n + 2) >> 1}) = 0.9\nP(x${n + 2} | not x${(n + 2) >> 1}) = 0.2`);
  await run(`var x1\nP(x1) = 0.5\n${rows.join("\n")}`);
  const viewport = page.locator("#viewport");
  const scrolled = () => viewport.evaluate((frame) => frame.scrollLeft);
  await button("Fit").click();
  assert.ok(await viewport.evaluate((frame) => frame.scrollWidth <= frame.clientWidth));
  for (let n = 0; n < 4; n++) await viewport.press("+");
  const before = await scrolled();
  await viewport.hover({ position: { x: 200, y: 5 } });
  await page.mouse.down();
  const { x = 0, y = 0 } = (await viewport.boundingBox()) ?? {};
  await page.mouse.move(x + 100, y + 5, { steps: 4 });
  await page.mouse.up();
  assert.ok(before > 0 && (await scrolled()) > before);
});

await test("names from a link stay text", async () => {
  const markup = "<img src=planted onerror=planted()></svg></math>";
  const name = `\`${markup}\``;
  const text = `# ${markup}\nlet ${name.replace("img", "b")} = 0.5\n${name} ~ {"${markup}": 0.5, b: 0.5}\nvar y
P(y | ${name} = b) = 0.1\nP(y | ${name} != b) = 0.3\nexplain P(${name} | y)\nshow\nsave "${markup}.bif"`;
  await page.goto(address + fragment({ name: markup, text, clicks: [markup, 7], parameters: { y: markup } }));
  await page.locator(".card h3", { hasText: markup }).waitFor();
  await settled(page);
  assert.ok((await answers()).includes(markup));
  await button("Examples").click();
  assert.equal(await page.locator("[onerror], [src=planted]").count(), 0);
  await page.keyboard.press("Escape");
});

await test("the security policy holds in the page and in its workers", async () => {
  // The test's own server, which under this name is another origin.
  const other = address.replace("127.0.0.1", "localhost");
  const attempt = `new Promise((done) => {
    addEventListener("securitypolicyviolation", (event) => done(event.effectiveDirective));
    fetch("${other}", { mode: "no-cors" }).then(() => done("reached"), () => {});
  })`;
  assert.ok(page.workers().length >= 2);
  for (const scope of [page, ...page.workers()]) assert.equal(await (scope as Page).evaluate(attempt), "connect-src");
  requests.splice(0, requests.length, ...requests.filter((url) => url !== other));
});

await test("an endless calculation can be stopped, and an edit replaces it", async () => {
  await write(page, ENDLESS);
  await page.locator("#answers").getByText("29/100").waitFor();
  await button("Stop").click();
  await button("Run again").click();
  await page.getByText("Calculating…").waitFor();
  await write(page, `${UBER}query P(uber | witness)`);
  await settled(page);
  assert.match(await answers(), /12\/29/);
});

await test("work survives a reload, an example, a link and a second tab", async () => {
  const first = await tabWithoutPython("#example=uber");
  await write(first, "# first draft");
  await first.reload();
  assert.equal(await program(first), "# first draft");
  const second = await tabWithoutPython();
  await write(second, "# changed in the second tab");
  await first.waitForFunction(() => JSON.stringify(localStorage).includes("second tab"));
  await write(first, "# 第一个标签页");
  await button("Share", first).click();
  const link = await first.getByRole("textbox", { name: "Link" }).inputValue();
  await second.goto(link);
  await second.locator(".cm-line", { hasText: "第一个标签页" }).waitFor();
  await second.goto(link.slice(0, -9));
  await second.getByText("This link cannot be opened").waitFor();
  await second.keyboard.press("Escape");
  await button("Examples", second).click();
  await second.getByText("Wet grass", { exact: true }).click();
  await button("Examples", second).click();
  assert.match(await second.locator(".tiles").first().innerText(), /第一个标签页[^]*changed in the second tab/);
  await Promise.all([first.close(), second.close()]);
});

await test("it fits a phone, in the dark and in Chinese", async () => {
  await page.setViewportSize({ width: 360, height: 700 });
  await page.emulateMedia({ colorScheme: "dark" });
  await openExample(page, "uber_chinese");
  await button("Show the working").click();
  await state("目击肇事逃逸").click();
  await settled(page);
  assert.match(await state("肇事逃逸").innerText(), /41\.4%/);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), "rgb(14, 17, 23)");
});

await test("nothing came from another site, and no script failed", () => {
  assert.deepEqual(requests.filter((url) => !url.startsWith(address) && !/^(blob|data):/.test(url)), []);
  assert.deepEqual(faults, []);
});

await close();
