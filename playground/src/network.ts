/**
 * The network. Each variable is a card of buttons; Graphviz is told their sizes, places them and
 * routes the arrows. While the graph and the sizes stay the same, only the bars change.
 */
import { byId, h } from "./dom";
import { Graphviz } from "./graphviz";
import type { Box, Picture } from "./protocol";
import { Viewport } from "./viewport";

/** Graphviz's spacing suits smaller boxes than the cards. */
const PIXELS_PER_POINT = 1.5;

interface Operation { op: string; points?: [number, number][]; pt?: [number, number]; text?: string }
interface Drawn { name?: string; pos?: string; style?: string; _draw_?: Operation[]; _hdraw_?: Operation[]; _ldraw_?: Operation[] }
interface Layout { bb: string; objects?: Drawn[]; edges?: Drawn[] }

export class Network {
  private cards = byId("cards");
  private viewport = new Viewport(byId("viewport"), byId("canvas"));
  private graphviz = new Graphviz();
  private contents = "";
  private laidOut = "";
  private places = new Map<string, [number, number]>();

  /** `toggle` gets the clicked event, and those of all the states of its variable. */
  constructor(private toggle: (event: string, rivals: string[]) => void) {}

  warmUp(): void {
    this.graphviz.warmUp();
  }

  clear(): void {
    this.cards.replaceChildren();
    byId("arrows").replaceChildren();
    byId("caption").replaceChildren();
    this.contents = this.laidOut = "";
    this.viewport.resize(0, 0);
  }

  async show({ dot, boxes, caption }: Picture, clicks: string[]): Promise<void> {
    if (!boxes.length) return this.clear();
    byId("caption").replaceChildren(caption.join("\n"));
    const contents = JSON.stringify([dot, boxes.map(shapeOf)]);
    const isNew = contents !== this.contents;
    this.contents = contents;
    const focused = (document.activeElement as HTMLElement | null)?.dataset.event;
    if (isNew) this.cards.replaceChildren(...boxes.map((box) => this.card(box)));
    const cards = [...this.cards.children] as HTMLElement[];
    boxes.forEach((box, n) => fill(cards[n] as HTMLElement, box, clicks));
    if (!isNew) return;

    const inches = (pixels: number) => (pixels / PIXELS_PER_POINT / 72).toFixed(2);
    const sizes = cards.map(({ dataset, offsetWidth, offsetHeight }) =>
      `"${dataset.id}" [label="", shape=box, fixedsize=true, width=${inches(offsetWidth)}, height=${inches(offsetHeight)}];`);
    const sized = `${dot.trimEnd().slice(0, -1)}${sizes.join("\n")}}`;
    this.place();
    [...this.cards.querySelectorAll("button")].find(({ dataset }) => focused && dataset.event === focused)?.focus();
    if (sized === this.laidOut) return;
    this.laidOut = sized;
    this.cards.ariaBusy = "true";
    try {
      const layout = await this.graphviz.render(sized, "json");
      if (!layout) return;
      if (sized === this.laidOut) this.draw(JSON.parse(layout) as Layout);
      this.cards.ariaBusy = "false";
    } catch (failure) {
      this.clear();
      this.cards.ariaBusy = "false";
      throw failure;
    }
  }

  private card({ id, name, parents, bars, kind, masses, remark }: Box): HTMLElement {
    const rivals = bars.flatMap(({ event }) => event ?? []);
    const rows = bars.map(({ state, event }) => {
      const row = h("button", { className: "state", disabled: !event, onclick: () => this.toggle(event ?? "", rivals) },
        h("span", "label", state), h("span", "track", h("i")), h("span", "percent"));
      if (event) row.dataset.event = event;
      return row;
    });
    const title = parents.length ? `${name}, which depends on ${parents.join(", ")}` : name;
    const card = h("div", { className: `card ${kind ?? ""}`, role: "group", ariaLabel: title },
      h("h3", { title }, name), ...rows,
      masses.length > 0 && h("div", "density", ...masses.map(() => h("i"))),
      masses.length > 0 && h("div", "ends", h("span"), h("span")),
      remark && h("p", "remark"));
    card.dataset.id = id;
    return card;
  }

  private place(): void {
    for (const card of this.cards.children as Iterable<HTMLElement>) {
      const place = this.places.get(card.dataset.id ?? "");
      card.classList.toggle("placed", !!place && !!this.laidOut);
      if (place) [card.style.left, card.style.top] = [`${place[0]}px`, `${place[1]}px`];
    }
  }

  private draw({ bb, objects = [], edges = [] }: Layout): void {
    const [, , width = 0, height = 0] = bb.split(",").map(Number);
    const point = ([x = 0, y = 0]: number[]): [number, number] => [x * PIXELS_PER_POINT, (height - y) * PIXELS_PER_POINT];
    const shapes = (operations: Operation[] = [], className: string) => operations.flatMap(({ op, points, pt, text }) => {
      if (text && pt) return svg("text", { class: className, transform: `translate(${point(pt).join()})` }, text);
      if (!points) return [];
      const [first, ...rest] = points.map((each) => point(each).join());
      return svg("path", { class: className, d: op === "b" ? `M${first}C${rest.join(" ")}` : `M${first}L${rest.join(" ")}Z` });
    });
    byId("arrows").replaceChildren(
      ...objects.filter(({ pos }) => !pos).flatMap((plate) => [...shapes(plate._draw_, "plate"), ...shapes(plate._ldraw_, "plate")]),
      ...edges.flatMap((edge) => [...shapes(edge._draw_, `arrow ${edge.style ?? ""}`), ...shapes(edge._hdraw_, "head")]),
    );
    this.places = new Map(objects.flatMap(({ name = "", pos }) => (pos ? [[name, point(pos.split(",").map(Number))]] : [])));
    this.place();
    this.viewport.resize(width * PIXELS_PER_POINT, height * PIXELS_PER_POINT);
  }
}

/** All of a box that its card is built from. */
function shapeOf({ name, kind, bars, masses, remark }: Box): unknown {
  return [name, kind, bars.map(({ state, event }) => [state, event]), masses.length, !remark];
}

function fill(card: HTMLElement, { mark, bars, masses, span, remark }: Box, clicks: string[]): void {
  card.dataset.mark = mark ?? "";
  card.querySelectorAll("button").forEach((row, n) => {
    const { chance = 0, text = "", event = null } = bars[n] ?? {};
    const isClicked = event !== null && clicks.includes(event);
    row.ariaPressed = String(isClicked);
    row.title = event ? `${isClicked ? "Take back" : "Observe"} ${event}` : mark === "observed" ? "The program observes this" : "";
    (row.querySelector("i") as HTMLElement).style.scale = `${chance} 1`;
    (row.lastChild as HTMLElement).textContent = text;
  });
  const peak = Math.max(...masses) || 1;
  card.querySelectorAll<HTMLElement>(".density i").forEach((bar, n) => (bar.style.scale = `1 ${(masses[n] ?? 0) / peak}`));
  card.querySelectorAll(".ends span").forEach((end, n) => end.replaceChildren(span[n] ?? ""));
  card.querySelector(".remark")?.replaceChildren(remark);
}

function svg(tag: string, attributes: Record<string, string>, text = ""): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}
