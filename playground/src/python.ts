/**
 * Queues requests for the worker. Interrupting Python would need headers that static hosts do not
 * send, so work is stopped by ending the worker. During long work a spare one starts up.
 */
import { startWorker } from "./dom";
import type { Message, Reply, Request } from "./protocol";

const MILLISECONDS_BEFORE_SPARE = 1500;

export type Outcome = "done" | "stopped" | "replaced" | Error;
interface Job { request: Request; receive: (reply: Reply) => void; finish: (outcome: Outcome) => void }
interface Instance { worker: Worker; isReady: boolean }

const isAboutText = ({ request }: Job) => request.kind === "run" || request.kind === "check";

export class Python {
  private current?: Instance = this.start();
  private spare?: Instance;
  private queue: Job[] = [];
  private active?: Job;
  private overdue?: Job;
  private timer = 0;

  /** `onActivity` hears what the user is waiting for, or null. */
  constructor(private onActivity: (activity: string | null, canStop: boolean) => void) {}

  /** A request takes the place of a waiting one of its kind. Short ones go first. */
  ask(request: Request, receive: (reply: Reply) => void): Promise<Outcome> {
    return new Promise((finish) => {
      const job = { request, receive, finish };
      const isReplaced = (old: Job) => old.request.kind === request.kind || (isAboutText(old) && isAboutText(job));
      for (const old of this.queue.filter(isReplaced)) old.finish("replaced");
      this.queue = this.queue.filter((old) => !isReplaced(old));
      if (request.kind === "complete") this.queue.unshift(job);
      else this.queue.push(job);
      this.advance();
    });
  }

  stop(): void {
    for (const job of this.queue.splice(0)) job.finish("stopped");
    this.abandon("stopped");
  }

  private start(): Instance {
    const instance = { worker: startWorker("python.worker.js"), isReady: false };
    instance.worker.onmessage = ({ data }: MessageEvent<Message>) => this.receive(instance, data);
    instance.worker.onerror = () => this.receive(instance, { kind: "crashed", cause: "Python could not start" });
    return instance;
  }

  private receive(instance: Instance, message: Message): void {
    if (message.kind === "crashed") {
      instance.worker.terminate();
      if (instance === this.spare) this.spare = undefined;
      if (instance !== this.current) return;
      const failure = new Error(message.cause);
      // Starting again at once would only fail again, so that is left to the next request.
      if (!instance.isReady) for (const job of this.queue.splice(0)) job.finish(failure);
      this.abandon(failure);
    } else if (message.kind === "idle") {
      if (instance === this.current) this.settle("done");
      instance.isReady = true;
      this.advance();
    } else if (instance !== this.current) {
      return;
    } else if (message.kind === "needs") {
      clearTimeout(this.timer);
      this.onActivity(`Loading ${message.library}`, true);
    } else if (message.kind === "fetched") {
      this.watch();
    } else {
      this.active?.receive(message);
    }
  }

  private settle(outcome: Outcome): void {
    clearTimeout(this.timer);
    this.active?.finish(outcome);
    this.active = undefined;
  }

  private abandon(outcome: Outcome): void {
    this.current?.worker.terminate();
    [this.current, this.spare] = [this.spare, undefined];
    if (outcome === "stopped") this.current ??= this.start();
    this.settle(outcome);
    this.advance();
  }

  private watch(): void {
    this.onActivity("Calculating", true);
    this.timer = window.setTimeout(() => {
      this.spare ??= this.start();
      this.overdue = this.active;
      this.advance();
    }, MILLISECONDS_BEFORE_SPARE);
  }

  private advance(): void {
    if (this.active) {
      const isWanted = ["open", "export"].includes(this.active.request.kind);
      if (isWanted || this.overdue !== this.active || !this.spare?.isReady) return;
      if (this.queue.some(isAboutText)) this.abandon("replaced");
      else if (this.queue.some(({ request }) => request.kind === "open")) this.abandon("stopped");
    } else if (!this.queue.length) {
      this.onActivity(null, false);
    } else if (!(this.current ??= this.start()).isReady) {
      this.onActivity("Starting Python", false);
    } else {
      this.active = this.queue.shift();
      this.current.worker.postMessage(this.active?.request);
      this.watch();
    }
  }
}
