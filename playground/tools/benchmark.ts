/**
 * Times the built site in Chromium, from a key or a click to the frame that shows all its answers.
 * The clicks are on alarm, so they need BAYES_CORPUS.
 */
import { join } from "node:path";
import { launch, openFile, settled, write } from "./browser";

const TARGET = 150;
const REPEATS = 21;

const { browser, address, close } = await launch();
const page = await browser.newPage({ viewport: { width: 1360, height: 800 } });

async function measure(title: string, event: string, act: (turn: number) => Promise<void>): Promise<void> {
  const times: number[] = [];
  for (let turn = 0; turn < REPEATS; turn++) {
    await page.evaluate(`window.took = new Promise((done) => addEventListener("${event}", ({ timeStamp }) => {
      const observer = new MutationObserver(() => {
        if (document.body.dataset.settled !== "true" || document.querySelector("[aria-busy=true]")) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => done(performance.now() - timeStamp)));
      });
      observer.observe(document.body, { subtree: true, attributeFilter: ["data-settled", "aria-busy"] });
    }, { once: true, capture: true })); 0`);
    await act(turn);
    times.push(await page.evaluate<number>("window.took"));
    await page.waitForTimeout(300);
  }
  const [median = 0, most = 0] = [REPEATS >> 1, REPEATS - 1].map((rank) => times.toSorted((a, b) => a - b)[rank]);
  console.log(`${title}: median ${median.toFixed(0)} ms (${(median / TARGET).toFixed(2)} of the target), slowest ${most.toFixed(0)} ms`);
}

const start = performance.now();
await page.goto(address);
await page.locator(".cm-line").first().waitFor();
console.log(`the editor appears: ${(performance.now() - start).toFixed(0)} ms`);
await settled(page);
console.log(`the first answer: ${(performance.now() - start).toFixed(0)} ms`);

for (const command of ["query", "explain"]) {
  await write(page, `var uber, witness\n${command} P(uber | witness)\nP(witness | uber) = 0.8\nP(witness | not uber) = 0.2\nP(uber) = 0.1`);
  await settled(page);
  await measure(`an edit, with ${command}`, "keydown", (turn) => page.keyboard.press(turn % 2 ? "Backspace" : `${1 + (turn % 9)}`));
}
if (process.env.BAYES_CORPUS) {
  await openFile(page, join(process.env.BAYES_CORPUS, "networks/alarm.bif"));
  // Each click observes one more variable, so none finds a plan ready.
  await measure("a click on alarm", "click", (turn) => page.locator(".card").nth(turn).locator("button", { hasNotText: /[A-Z]0%/ }).last().click());
}
await close();
