/**
 * Keeps work in the browser. Each edited program has a key of its own in localStorage, and each tab
 * remembers in sessionStorage what it shows. No save overwrites a text that this tab has not seen.
 */
import type { Input } from "./protocol";

const PREFIX = "bayesdsl.program.";
const TAB = "bayesdsl.tab";
const THEME = "bayesdsl.theme";

/** `key` and `revision` name the saved version. An example or a link has none until it is edited. */
export interface Work extends Input { name: string; key?: string; revision?: string; savedAt?: number }

export const newWork = (name: string, text: string): Work => ({ name, text, clicks: [], parameters: {} });

/** Browsers throw where storage is full or turned off. */
function attempt<Value>(action: () => Value): Value | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

const stored = (key: string) => attempt(() => JSON.parse(localStorage.getItem(key) ?? "") as Work);
const unique = () => crypto.getRandomValues(new Uint32Array(2)).join("-");

/** The latest first. */
export function savedPrograms(): Work[] {
  const keys = attempt(() => Object.keys(localStorage)) ?? [];
  const found = keys.filter((key) => key.startsWith(PREFIX)).flatMap((key) => stored(key) ?? []);
  return found.sort((a, b) => (b.savedAt ?? 0) - (a.savedAt ?? 0));
}

export function lastShown(): Work | undefined {
  return attempt(() => JSON.parse(sessionStorage.getItem(TAB) ?? "") as Work) ?? savedPrograms()[0];
}

export function remember(work: Work): void {
  attempt(() => sessionStorage.removeItem(TAB));
  attempt(() => sessionStorage.setItem(TAB, JSON.stringify(work)));
}

/** Where another tab has changed the program meanwhile, this version becomes a copy. */
export function save(work: Work): "saved" | "copied" | "failed" {
  const other = work.key ? stored(work.key) : undefined;
  const isCopy = !!other && other.revision !== work.revision;
  const key = work.key && !isCopy ? work.key : PREFIX + unique();
  const next = { ...work, key, name: isCopy ? `${work.name} copy` : work.name, revision: unique(), savedAt: Date.now() };
  const isSaved = attempt(() => (localStorage.setItem(key, JSON.stringify(next)), true));
  if (isSaved) Object.assign(work, next);
  remember(work);
  return !isSaved ? "failed" : isCopy ? "copied" : "saved";
}

export function discard({ key }: Work): void {
  if (key) localStorage.removeItem(key);
}

export const keptTheme = () => attempt(() => localStorage.getItem(THEME)) ?? "";
export const keepTheme = (theme: string) => attempt(() => localStorage.setItem(THEME, theme));
