/** The dialog that lists the user's own programs and the examples. */
import { byId, h } from "./dom";
import type { Example } from "./protocol";
import { discard, newWork, savedPrograms, type Work } from "./storage";

declare const EXAMPLES: Example[];
const FIRST = ["uber", "wet_grass", "monty_hall", "rare_disease_sweep", "three_machines", "uber_chinese"];
const TITLES: Record<string, string> = { uber: "The Uber problem", uber_chinese: "The Uber problem, in Chinese", monty_hall: "Monty Hall" };

const titleOf = (name: string) => TITLES[name] ?? name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

export function example(name: string): Work | undefined {
  const found = EXAMPLES.find((each) => each.name === name);
  return found && newWork(name, found.text);
}

function groupOf({ name, folder, text }: Example): string {
  if (FIRST.includes(name)) return "Start here";
  return /^learn /m.test(text) ? "Learning from data, in the installed package" : titleOf(folder) || "Networks and sequences";
}

export function showGallery(open: (work: Work) => void): void {
  const dialog = byId<HTMLDialogElement>("gallery");
  const tile = (title: string, work: Work, remark = "") => {
    const opening = /^(#.*\n)+/.exec(work.text)?.[0].replace(/^# ?/gm, "") ?? work.text;
    return h("button", { className: "tile", onclick: () => (dialog.close(), open(work)) },
      h("strong", "", title), remark && h("small", "", remark), h("span", "", opening.slice(0, 300)));
  };
  const own = savedPrograms().map((work) => {
    const remove = () => {
      if (!confirm(`Delete ${work.name}? This cannot be undone.`)) return;
      discard(work);
      showGallery(open);
    };
    const date = new Date(work.savedAt ?? 0).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
    return h("div", "own", tile(work.name, work, date), h("button", { className: "link", ariaLabel: `Delete ${work.name}`, onclick: remove }, "Delete"));
  });
  const groups = new Map<string, HTMLElement[]>([["Your programs", own], ["Start here", []], ["Networks and sequences", []]]);
  const rank = (each: Example) => (FIRST.includes(each.name) ? FIRST.indexOf(each.name) : groupOf(each).startsWith("Learning") ? 99 : 50);
  for (const each of EXAMPLES.toSorted((a, b) => rank(a) - rank(b))) {
    groups.set(groupOf(each), [...(groups.get(groupOf(each)) ?? []), tile(titleOf(each.name), newWork(each.name, each.text))]);
  }
  const sections = [...groups].filter(([, tiles]) => tiles.length);
  byId("tiles").replaceChildren(...sections.flatMap(([title, tiles]) => [h("h3", "", title), h("div", "tiles", ...tiles)]));
  if (!dialog.open) dialog.showModal();
}
