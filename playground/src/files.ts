/** Opening a file from disk, and downloading the program, the model or the picture. */
import { byId, download, h, toast } from "./dom";
import { Graphviz } from "./graphviz";
import { base64 } from "./links";
import type { Problem, Request } from "./protocol";
import type { Python } from "./python";
import { newWork, type Work } from "./storage";

const MOST_BYTES = 50_000_000;
const MOST_PIXELS = 8000;

export class Files {
  private graphviz = new Graphviz();

  constructor(private python: Python, private describe: (problem: Problem) => Node) {}

  async open(file: File): Promise<Work | undefined> {
    if (file.size > MOST_BYTES) return void toast(`${file.name} is larger than 50 MB. Open it in the installed package.`);
    const content = base64(new Uint8Array(await file.arrayBuffer()));
    const text = await this.convert({ kind: "open", name: file.name, content }, `${file.name} could not be opened`);
    return text === undefined ? undefined : newWork(file.name.replace(/\.\w+(\.gz)?$/i, ""), text);
  }

  async download({ name, text, clicks, parameters }: Work, ending: string): Promise<void> {
    const save = (content: Blob | string) => download((name || "program") + ending, new Blob([content], { type: "application/octet-stream" }));
    if (ending === ".bayes") return save(text);
    const isImage = ending === ".svg" || ending === ".png";
    const request = { kind: "export", text, clicks, parameters, ending: isImage ? ".dot" : ending } as const;
    const converted = await this.convert(request, `No ${ending} file could be written`);
    const content = isImage && converted ? await this.graphviz.render(converted, "svg") : converted;
    if (content) save(ending === ".png" ? await pixelsOf(content) : content);
  }

  private async convert(request: Request, refusal: string): Promise<string | undefined> {
    let text: string | undefined;
    const outcome = await this.python.ask(request, (reply) => {
      if (reply.kind === "refused") tell(refusal, ...reply.problems.slice(0, 5).map(this.describe));
      if (reply.kind !== "file") return;
      text = reply.text;
      if (reply.notes.length) tell("Notes on this file", ...reply.notes.map((note) => h("p", "problem warning", note)));
    });
    if (outcome instanceof Error) tell(refusal, h("p", "problem error", outcome.message));
    return text;
  }
}

export function tell(title: string, ...content: Node[]): void {
  byId("message-title").replaceChildren(title);
  byId("message-body").replaceChildren(...content);
  byId<HTMLDialogElement>("message").showModal();
}

async function pixelsOf(svg: string): Promise<Blob> {
  const image = h("img", { src: URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" })) });
  await image.decode();
  const scale = Math.min(3, MOST_PIXELS / Math.max(image.width, image.height));
  const canvas = new OffscreenCanvas(image.width * scale, image.height * scale);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return canvas.convertToBlob();
}
