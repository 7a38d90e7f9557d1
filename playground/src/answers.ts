/** The cards beside the editor: one for each answer, and one for each mistake. */
import { byId, h } from "./dom";
import type { Action, Answer, Place, Problem } from "./protocol";

export interface Controls { apply: (action: Action) => void; reveal: (place: Place) => void }

export class Answers {
  private problems = byId("problems");
  private list = byId("answers");
  private count = 0;

  constructor(private controls: Controls) {}

  clear(): void {
    this.problems.replaceChildren();
    this.list.replaceChildren();
  }

  /** Old answers stay until new ones take their place, so that nothing jumps while one types. */
  begin(problems: Problem[], runs: boolean): void {
    this.count = 0;
    this.problems.replaceChildren(...problems.map((problem) => this.problem(problem)));
    this.list.classList.toggle("outdated", !runs);
    if (!runs) this.problems.parentElement?.scrollTo(0, 0);
    for (const card of this.list.children) card.classList.add("waiting");
  }

  add(answer: Answer): void {
    const body = h("div", "result");
    if (answer.html) {
      // eslint-disable-next-line no-restricted-properties -- render/html.py has escaped all text.
      body.innerHTML = answer.html;
    }
    const holds = !answer.html && !answer.problems.some(({ severity }) => severity === "error");
    const card = h("article", holds ? "answer holds" : answer.html ? "answer" : "answer failed",
      holds && h("code", "", answer.command),
      holds && h("span", "verdict", "✓ holds"),
      answer.html && h("aside", "", ...this.buttons(answer.actions, "link"), this.line(answer)),
      answer.html && body,
      ...answer.problems.map((problem) => this.problem(problem)),
    );
    const old = this.list.children[this.count++];
    const hadFocus = old?.contains(document.activeElement);
    if (old) old.replaceWith(card);
    else this.list.append(card);
    if (hadFocus) card.querySelector("button")?.focus({ preventScroll: true });
  }

  end(): void {
    for (const card of [...this.list.children].slice(this.count)) card.remove();
  }

  /** Tells why a run ended early, and offers another. */
  interrupt(message: string, again: () => void): void {
    this.end();
    this.list.classList.remove("outdated");
    this.list.append(h("article", "answer notice", h("p", "", message), h("button", { className: "solid", onclick: again }, "Run again")));
  }

  problem({ severity, code, message, hint, place, origin, related, actions }: Problem): HTMLElement {
    const tone = code === "not-in-browser" ? "note" : severity;
    return h("div", `problem ${tone}`,
      h("p", "message", message),
      ...related.map((other) => h("p", "hint", `${other.label} `, this.line(other))),
      // Hints set what is to be typed apart by two spaces.
      hint && h("p", "hint", ...hint.split(/ {2,}/).map((part, n) => (n % 2 ? h("code", "", part) : ` ${part} `))),
      h("footer", "", ...this.buttons(actions, "solid"), place ? this.line(place) : origin && h("span", "line", origin)),
    );
  }

  private buttons(actions: Action[], className: string): HTMLElement[] {
    return actions.map((action) => {
      const button = h("button", className, action.title);
      // The edits of an old answer refer to places in an old text.
      button.onclick = () => void (button.closest(".waiting") ?? this.controls.apply(action));
      return button;
    });
  }

  private line(place: Place): HTMLElement {
    return h("button", { className: "line", onclick: () => this.controls.reveal(place) }, `line ${place.line}`);
  }
}
