/** A slider for each numeric `let`. It rewrites a plain number, and only overrides a formula. */
import { byId, h } from "./dom";
import type { Slider } from "./protocol";

interface Listeners {
  rewrite: (from: number, to: number, text: string) => void;
  override: (name: string, value: string | undefined) => void;
}

export class Sliders {
  private element = byId("sliders");
  private sliders: Slider[] = [];
  private isCurrent = false;

  constructor(private listeners: Listeners) {}

  /** After typing, the places of the numbers are unknown until the program is checked again. */
  invalidate(): void {
    this.isCurrent = false;
  }

  /** While only sliders have moved they are kept, so that none changes its scale under the hand. */
  show(sliders: Slider[], overridden: string[]): void {
    const same = this.isCurrent && sliders.every(({ name }, n) => this.sliders[n]?.name === name);
    if (!same || sliders.length !== this.sliders.length) {
      this.sliders = sliders;
      this.element.replaceChildren(...sliders.map((slider) => this.row(slider)));
    }
    this.isCurrent = true;
    sliders.forEach((slider, n) => {
      const row = this.element.children[n] as HTMLElement;
      const input = row.querySelector("input") as HTMLInputElement;
      row.classList.toggle("overridden", overridden.includes(slider.name));
      if (input !== document.activeElement) input.value = String(slider.value);
      const value = `${Number(slider.value.toPrecision(6))}`;
      row.querySelector("output")?.replaceChildren(slider.isLiteral ? slider.text : value);
    });
  }

  private row(slider: Slider): HTMLElement {
    const { name, min, max, digits } = slider;
    const input = h("input", { type: "range", min: `${min}`, max: `${max}`, step: `1e-${digits}`, ariaLabel: name });
    input.oninput = () => this.move(slider, input.valueAsNumber.toFixed(digits) + slider.unit);
    const reset = () => this.listeners.override(name, undefined);
    return h("div", "slider",
      h("span", { title: name }, name), input, h("output"),
      h("button", { className: "link", title: `Back to ${slider.text}`, onclick: reset }, "Reset"),
    );
  }

  private move(slider: Slider, text: string): void {
    if (!slider.isLiteral) return this.listeners.override(slider.name, text);
    if (!this.isCurrent) return;
    const { from, to } = slider;
    const growth = text.length - (to - from);
    for (const other of this.sliders) {
      if (other.from > from) other.from += growth;
      if (other.to >= to) other.to += growth;
    }
    this.listeners.rewrite(from, to, text);
  }
}
