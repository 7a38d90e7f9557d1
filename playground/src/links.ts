/** A link holds a program in its fragment, which browsers do not send to the host. */
import type { Work } from "./storage";

const MOST_BYTES = 20_000_000;

export function base64(bytes: Uint8Array): string {
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

export async function linkTo({ name, text, clicks, parameters }: Work): Promise<string> {
  const json = new Blob([JSON.stringify({ name, text, clicks, parameters })]);
  const packed = await new Response(json.stream().pipeThrough(new CompressionStream("deflate"))).arrayBuffer();
  const code = base64(new Uint8Array(packed)).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return new URL(`#program=${code}`, location.href).href;
}

/** Rejects a link that is damaged or too large. Nothing in it is trusted to have the right type. */
export async function workIn(code: string): Promise<Work> {
  const bytes = Uint8Array.from(atob(code.replaceAll("-", "+").replaceAll("_", "/")), (each) => each.charCodeAt(0));
  let size = 0;
  const limit = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      if ((size += chunk.length) > MOST_BYTES) throw new RangeError();
      output.enqueue(chunk);
    },
  });
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")).pipeThrough(limit);
  const { name, text, clicks, parameters } = (await new Response(unpacked).json()) as Record<string, unknown>;
  if (typeof text !== "string") throw new TypeError();
  const isNumber = (entry: [string, unknown]): entry is [string, string] =>
    typeof entry[1] === "string" && /^-?\d{1,20}(\.\d{1,20})?$/.test(entry[1]);
  return {
    name: typeof name === "string" ? name.slice(0, 80) : "shared",
    text,
    clicks: Array.isArray(clicks) ? clicks.filter((each) => typeof each === "string") : [],
    parameters: Object.fromEntries(Object.entries(parameters ?? {}).filter(isNumber)),
  };
}
