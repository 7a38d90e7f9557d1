/** Serves the built site on a free local port, and drives it in the Chromium that is on PATH. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { chromium, type Page } from "playwright-core";

export const ROOT = dirname(import.meta.dirname);

function chromiumPath(): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const paths = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) => folders.map((folder) => join(folder, name)));
  const found = process.env.CHROMIUM ?? paths.find(existsSync);
  if (!found) throw new Error("No Chromium is on PATH. Install one, or name it in CHROMIUM.");
  return found;
}

/** The server sends no special header, and the site is not at its root. */
export async function launch() {
  const executablePath = chromiumPath();
  const command = ["-u", "-m", "http.server", "--bind", "127.0.0.1", "0"];
  const server = spawn(process.env.PYTHON ?? "python3", command, { cwd: ROOT, stdio: ["ignore", "pipe", "ignore"] });
  process.on("exit", () => server.kill());
  const port = /port (\d+)/.exec(String(await once(server.stdout, "data")))?.[1];
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  const close = async () => {
    await browser.close();
    server.kill();
  };
  return { browser, address: `http://127.0.0.1:${port}/dist/`, close };
}

export async function settled(page: Page): Promise<void> {
  await page.locator('body[data-settled="true"]:not(:has(#cards[aria-busy="true"]))').waitFor({ timeout: 120_000 });
}

export async function write(page: Page, text: string): Promise<void> {
  await page.getByRole("textbox", { name: "Program", exact: true }).focus();
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.insertText(text);
}

export async function openFile(page: Page, file: Parameters<Page["setInputFiles"]>[1]): Promise<void> {
  const name = await page.locator("#name").inputValue();
  await page.locator("#chooser").setInputFiles(file);
  await page.waitForFunction((old) => document.querySelector<HTMLInputElement>("#name")?.value !== old, name, { timeout: 120_000 });
  await settled(page);
}

export async function openExample(page: Page, name: string): Promise<void> {
  await page.evaluate((name) => new Promise((done) => {
    addEventListener("hashchange", done, { once: true });
    location.hash = `example=${name}`;
  }), name);
  await settled(page);
}
