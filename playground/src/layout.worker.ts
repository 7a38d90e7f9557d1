/** Runs Graphviz, which can take long on a large network. */
import { instance } from "@viz-js/viz";

const graphviz = instance();

onmessage = async ({ data, ports }: MessageEvent<{ dot: string; format: string }>) => {
  try {
    ports[0]?.postMessage((await graphviz).renderString(data.dot, { format: data.format }));
  } catch (failure) {
    ports[0]?.postMessage(new Error(`Graphviz could not draw this: ${String(failure)}`));
  }
};
