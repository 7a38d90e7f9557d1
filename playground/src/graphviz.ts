import { startWorker } from "./dom";

/** Lays out one graph at a time in a worker. A new graph ends the work on an older one. */
export class Graphviz {
  private worker?: Worker;
  private cancel?: () => void;
  private hasAnswered = false;

  warmUp(): Worker {
    return (this.worker ??= startWorker("layout.worker.js"));
  }

  /** Gives undefined if another graph has taken this one's place. */
  render(dot: string, format: "json" | "svg"): Promise<string | undefined> {
    if (this.cancel && this.hasAnswered) this.stop();
    this.cancel?.();
    return new Promise((resolve, reject) => {
      const { port1, port2 } = new MessageChannel();
      this.cancel = () => (port1.close(), resolve(undefined));
      port1.onmessage = ({ data }: MessageEvent<string | Error>) => {
        [this.cancel, this.hasAnswered] = [undefined, true];
        if (typeof data === "string") return resolve(data);
        this.stop();
        reject(data);
      };
      this.warmUp().onerror = () => (reject(new Error("Graphviz could not be loaded")), this.stop());
      this.warmUp().postMessage({ dot, format }, [port2]);
    });
  }

  private stop(): void {
    this.worker?.terminate();
    [this.worker, this.hasAnswered] = [undefined, false];
  }
}
