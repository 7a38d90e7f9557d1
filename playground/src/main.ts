/** Joins the editor, the worker and the panels. */
import { Answers } from "./answers";
import { byId, h, toast } from "./dom";
import { Editor } from "./editor";
import { Files, tell } from "./files";
import { example, showGallery } from "./gallery";
import { linkTo, workIn } from "./links";
import { Network } from "./network";
import type { Input, Problem, Reply } from "./protocol";
import { Python } from "./python";
import { Sliders } from "./sliders";
import { keepTheme, keptTheme, lastShown, newWork, remember, save, type Work } from "./storage";

/** In milliseconds. A program that takes longer than `SLOW` runs only in a pause of the typing. */
const [SLOW, PAUSE] = [600, 700];

let work = newWork("", "");
/** The text that the places in the cards refer to. */
let checkedText = "";
let isUnsaved = false;
let isSlow = false;
let pauseTimer = 0;
let latest = 0;
let shown = 0;

const input = (): Input => ({ text: work.text, clicks: work.clicks, parameters: work.parameters });
const nameField = byId<HTMLInputElement>("name");

const python = new Python((activity, canStop) => {
  document.body.dataset.activity = activity ?? "";
  if (activity) byId("activity").replaceChildren(`${activity}…`);
  byId("stop").hidden = !canStop;
});

const editor = new Editor(byId("editor"), {
  edit(isSliding) {
    work.text = editor.text;
    if (!isSliding) sliders.invalidate();
    store();
    void update(isSlow ? "check" : "run");
    if (isSlow) pauseTimer = window.setTimeout(run, PAUSE);
  },
  scroll() {
    const asked = input();
    void python.ask({ kind: "colour", ...asked, view: editor.inView }, (reply) => {
      if (reply.kind === "colours" && asked.text === work.text) editor.colour(reply.tokens);
    });
  },
  run,
  async complete(offset) {
    let found: Extract<Reply, { kind: "completions" }> | undefined;
    await python.ask({ kind: "complete", ...input(), offset }, (reply) => {
      if (reply.kind === "completions") found = reply;
    });
    return found;
  },
});

const answers = new Answers({
  apply: (action) => void (checkedText === work.text && editor.apply(action)),
  reveal: (place) => editor.reveal(place),
});
const describe = (problem: Problem) => answers.problem(problem);
const files = new Files(python, describe);

const sliders = new Sliders({
  rewrite: (from, to, text) => editor.slide(from, to, text),
  override(name, value) {
    const others = Object.entries(work.parameters).filter(([other]) => other !== name);
    change({ parameters: Object.fromEntries(value ? [...others, [name, value]] : others) });
  },
});

const network = new Network((event, rivals) => {
  const others = work.clicks.filter((each) => !rivals.includes(each));
  change({ clicks: work.clicks.includes(event) ? others : [...others, event] });
});

function change(part: Partial<Input>): void {
  Object.assign(work, part);
  remember(work);
  run();
}

function store(): void {
  const outcome = save(work);
  isUnsaved = outcome === "failed";
  byId("saved").replaceChildren(isUnsaved ? "Not saved: the browser has no room. Download it." : "Saved in this browser");
  byId("saved").classList.toggle("alarm", isUnsaved);
  if (outcome !== "copied") return;
  nameField.value = work.name;
  toast("Another tab has changed this program, so your version is saved as a copy.");
}

function open(next: Work): void {
  if (isUnsaved && !confirm("The browser has no room to save your changes. Leave them?")) return;
  editor.load(next.text);
  work = { ...next, text: editor.text };
  [isUnsaved, isSlow, shown] = [false, false, latest + 1];
  nameField.value = work.name;
  byId("saved").replaceChildren();
  byId("network-problems").replaceChildren();
  remember(work);
  answers.clear();
  network.clear();
  sliders.show([], []);
  run();
}

function showClicks(): void {
  const chips = work.clicks.map((event) => {
    const onclick = () => change({ clicks: work.clicks.filter((each) => each !== event) });
    return h("button", { className: "chip", ariaLabel: `Take back ${event}`, onclick }, event);
  });
  const clear = h("button", { className: "link", onclick: () => change({ clicks: [] }) }, "Clear all");
  byId("clicks").replaceChildren(...chips, ...(chips.length > 1 ? [clear] : []));
}

function run(): void {
  void update("run");
}

async function update(kind: "run" | "check"): Promise<void> {
  clearTimeout(pauseTimer);
  showClicks();
  const [asked, turn] = [input(), ++latest];
  let [problems, runs, started] = [[] as Problem[], false, 0];
  const markNetwork = (isOutdated: boolean) => byId("viewport").classList.toggle("outdated", isOutdated);
  document.body.dataset.settled = "false";

  // While a slider moves, replies lag behind the text. They are shown, but mark no place in it.
  const outcome = await python.ask({ kind, ...asked, view: editor.inView }, (reply) => {
    if (turn < shown) return;
    const isCurrent = asked.text === work.text;
    if (reply.kind === "colours") {
      if (isCurrent) editor.colour(reply.tokens);
    } else if (reply.kind === "checked") {
      [problems, runs, started, checkedText] = [reply.problems, reply.runs, performance.now(), asked.text];
      answers.begin(problems, runs);
      byId("viewport").classList.add("waiting");
      if (!runs) markNetwork(true);
      if (isCurrent) editor.underline(problems, describe);
      if (turn !== latest) return;
      sliders.show(reply.sliders, reply.parameters);
      if (!runs) return;
      work.clicks = reply.clicks;
      work.parameters = Object.fromEntries(Object.entries(work.parameters).filter(([name]) => reply.parameters.includes(name)));
      showClicks();
    } else if (reply.kind === "answer") {
      answers.add(reply);
      if (isCurrent && reply.problems.length) editor.underline((problems = [...problems, ...reply.problems]), describe);
    } else if (reply.kind === "network") {
      answers.end();
      isSlow = performance.now() - started > SLOW;
      byId("network-problems").replaceChildren(...reply.problems.map(describe));
      byId("viewport").classList.remove("waiting");
      markNetwork(!reply.picture);
      if (reply.picture) network.show(reply.picture, asked.clicks).catch(complain);
    } else if (reply.kind === "refused") {
      answers.begin(reply.problems, false);
      markNetwork(true);
    }
  });
  if (turn < shown) return;
  if (outcome !== "done" && runs) isSlow = true;
  if (turn !== latest) return;
  if (outcome === "stopped" || outcome instanceof Error) {
    if (!started) answers.clear();
    answers.interrupt(outcome === "stopped" ? "Stopped." : `This could not be finished: ${outcome.message}`, run);
    markNetwork(true);
  }
  document.body.dataset.settled = String(kind === "run" || !runs);
}

function complain(failure: Error): void {
  toast(failure.message);
}

/** The fragment is taken out of the address, or a reload would put it in the place of later edits. */
async function followLink(): Promise<boolean> {
  const [, kind, code = ""] = /^#(program|example)=(.*)/.exec(location.hash) ?? [];
  if (!kind) return false;
  const linked = kind === "example" ? example(code) : await workIn(code).catch(() => undefined);
  history.replaceState(null, "", location.pathname + location.search);
  if (linked) open(linked);
  else tell("This link cannot be opened", h("p", "", "It is damaged or too large. Was it cut short when it was copied?"));
  return !!linked;
}

async function share(): Promise<void> {
  const field = h("input", { className: "address", value: await linkTo(work), readOnly: true, ariaLabel: "Link" });
  const note = h("p", "", "The link holds the whole program, and what you have clicked. Nothing is uploaded.");
  tell("Share this program", note, field);
  field.select();
  try {
    await navigator.clipboard.writeText(field.value);
    note.prepend(h("strong", "", "Copied. "));
  } catch {
    note.append(" Copy it from here.");
  }
}

async function openFile(file: File | undefined): Promise<void> {
  const opened = file && (await files.open(file));
  if (opened) open(opened);
}

const chooser = byId<HTMLInputElement>("chooser");
chooser.onchange = () => void openFile(chooser.files?.[0]).catch(complain).finally(() => (chooser.value = ""));
addEventListener("dragover", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer?.files.length) return;
  event.preventDefault();
  event.stopPropagation();
  openFile(event.dataTransfer.files[0]).catch(complain);
}, { capture: true });
byId("open").onclick = () => chooser.click();
byId("new").onclick = () => (open(newWork("untitled", "")), editor.focus());
byId("examples").onclick = () => showGallery(open);
byId("share").onclick = () => void share();
byId("stop").onclick = () => (clearTimeout(pauseTimer), python.stop());
for (const button of byId("downloads").querySelectorAll("button")) {
  button.onclick = () => (byId("downloads").hidePopover(), files.download(work, button.value).catch(complain));
}
for (const button of document.querySelectorAll<HTMLElement>(".enlarge")) {
  button.onclick = () => (button.ariaPressed = String(button.closest("section")?.classList.toggle("enlarged")));
}
byId("theme").onclick = () => {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  keepTheme((dataset.theme = isDark ? "light" : "dark"));
};
document.documentElement.dataset.theme = keptTheme();
nameField.onchange = () => ((work.name = nameField.value.trim() || "untitled"), store());
addEventListener("beforeunload", (event) => isUnsaved && event.preventDefault());
addEventListener("hashchange", () => void followLink());

if (!(await followLink())) open(lastShown() ?? example("uber") ?? work);
network.warmUp();
