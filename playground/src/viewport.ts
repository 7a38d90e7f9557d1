/** Pans and zooms a canvas. Panning is the browser's scrolling, so touch and keys work as usual. */
import { byId } from "./dom";

const [SMALLEST, LEGIBLE, LARGEST_FIT, LARGEST] = [0.02, 0.4, 1.35, 3];
const MARGIN = 40;
const STEP = 1.35;

export class Viewport {
  private width = 0;
  private height = 0;
  private scale = 1;
  private fits = true;

  constructor(private frame: HTMLElement, private canvas: HTMLElement) {
    const keys: Record<string, () => void> = { "+": () => this.zoom(STEP), "-": () => this.zoom(1 / STEP), "0": () => this.fit() };
    for (const button of byId("zoom").querySelectorAll("button")) button.onclick = keys[button.value] ?? null;
    frame.onkeydown = ({ key, ctrlKey, metaKey }) => void (ctrlKey || metaKey || keys[key === "=" ? "+" : key]?.());
    new ResizeObserver(() => this.fits && this.fit()).observe(frame, { box: "border-box" });
    // A pinch on a touchpad arrives as a wheel with Ctrl.
    frame.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 100), event);
    }, { passive: false });
    frame.onpointermove = (event) => {
      const isDragging = event.pointerType === "mouse" && event.buttons === 1;
      if (!isDragging || (event.target as Element).closest("button")) return;
      frame.setPointerCapture(event.pointerId);
      frame.scrollBy(-event.movementX, -event.movementY);
    };
  }

  resize(width: number, height: number): void {
    [this.width, this.height] = [width, height];
    if (this.fits || !width) this.fit();
    else this.apply();
    // All of a huge network would be a grey smear, so the view starts on its middle.
    if (this.fits && this.scale < LEGIBLE / 5) this.zoom(LEGIBLE / this.scale);
  }

  private fit(): void {
    const { offsetWidth, offsetHeight } = this.frame;
    this.scale = Math.min((offsetWidth - MARGIN) / this.width, (offsetHeight - MARGIN) / this.height, LARGEST_FIT);
    this.fits = true;
    this.apply();
  }

  /** Keeps the point under the pointer, or else the middle, where it is. */
  private zoom(factor: number, pointer?: { clientX: number; clientY: number }): void {
    const [frame, before] = [this.frame.getBoundingClientRect(), this.canvas.getBoundingClientRect()];
    const x = pointer?.clientX ?? frame.left + frame.width / 2;
    const y = pointer?.clientY ?? frame.top + frame.height / 2;
    const ratio = Math.max(SMALLEST, Math.min(LARGEST, this.scale * factor)) / this.scale;
    this.scale *= ratio;
    this.fits = false;
    this.apply();
    const after = this.canvas.getBoundingClientRect();
    this.frame.scrollBy(after.left + (x - before.left) * ratio - x, after.top + (y - before.top) * ratio - y);
  }

  private apply(): void {
    const room = this.canvas.parentElement as HTMLElement;
    [room.style.width, room.style.height] = [`${this.width * this.scale}px`, `${this.height * this.scale}px`];
    this.canvas.style.scale = `${this.scale}`;
  }
}
