/** Runs the package on Pyodide, one request at a time. */
import { loadPyodide } from "pyodide";
import type { Message, Reply, Request } from "./protocol";

declare const LIBRARIES: string[];
const folder = new URL("python/", import.meta.url).href;
const send = (message: Message) => postMessage(message);

async function archive(name: string): Promise<ArrayBuffer> {
  const response = await fetch(`${folder}${name}.zip`);
  if (!response.ok) throw new Error(`${name} could not be fetched (${response.status})`);
  return response.arrayBuffer();
}

async function start(): Promise<void> {
  // With empty globals, Python's `js` module leads nowhere.
  const [python, own] = await Promise.all([
    loadPyodide({ indexURL: folder, jsglobals: Object.create(null) as object }),
    archive("bayesdsl"),
  ]);
  const extractDir = python.runPython("import site; site.getsitepackages()[0]") as string;
  const install = (content: ArrayBuffer) => {
    python.unpackArchive(content, "zip", { extractDir });
    python.runPython("import importlib; importlib.invalidate_caches()");
  };
  install(own);
  const handle = python.runPython(`
import gc
gc.set_threshold(50_000, 20, 20)
from bayesdsl.frontends.playground import Playground
gc.freeze()
Playground(${JSON.stringify(LIBRARIES)}).handle`) as (request: string) => Iterable<string>;
  const missing = new Set(LIBRARIES);

  async function answer(request: Request): Promise<void> {
    let library: string | undefined;
    for (const text of handle(JSON.stringify(request))) {
      const reply = JSON.parse(text) as Reply;
      if (reply.kind === "needs") library = reply.library;
      send(reply);
    }
    if (library === undefined) return send({ kind: "idle" });
    if (!missing.delete(library)) throw new Error(`${library} does not run in a browser`);
    install(await archive(library));
    python.runPython(`import ${library}`);
    send({ kind: "fetched" });
    return answer(request);
  }

  onmessage = ({ data }: MessageEvent<Request>) => void answer(data).catch(crash);
  send({ kind: "idle" });
}

function crash(failure: unknown): void {
  console.error(failure);
  send({ kind: "crashed", cause: String(failure).trim().split("\n").at(-1) ?? "" });
}

start().catch(crash);
