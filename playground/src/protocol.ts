/** The JSON that bayesdsl/frontends/playground.py takes and gives. */

export interface Example { name: string; folder: string; text: string }

/** `clicks` are observed events. `parameters` stand in for `let`s that hold a formula. */
export interface Input { text: string; clicks: string[]; parameters: Record<string, string> }

export type Request =
  | (Input & { kind: "run" | "check" | "colour"; view: [number, number] })
  | (Input & { kind: "complete"; offset: number })
  | (Input & { kind: "export"; ending: string })
  | { kind: "open"; name: string; content: string };

export interface Place { from: number; to: number; line: number }
export interface Action { title: string; edits: (Place & { insert: string })[] }
export type Token = [from: number, to: number, role: string];

export interface Problem {
  severity: "error" | "warning" | "note";
  code: string;
  message: string;
  hint: string | null;
  origin: string | null;
  place: Place | null;
  related: (Place & { label: string })[];
  actions: Action[];
}

export interface Slider extends Place {
  name: string;
  text: string;
  isLiteral: boolean;
  value: number;
  min: number;
  max: number;
  digits: number;
  unit: string;
}

export interface Box {
  id: string;
  name: string;
  parents: string[];
  bars: { state: string; chance: number; text: string; event: string | null }[];
  remark: string;
  mark: "observed" | "evidence" | null;
  masses: number[];
  span: [string, string];
  kind: "chance" | "decision" | "utility" | null;
}

export interface Picture { dot: string; boxes: Box[]; caption: string[] }

/** `html` is null for an assertion that holds, and for a command that failed. */
export interface Answer extends Place {
  command: string;
  html: string | null;
  problems: Problem[];
  actions: Action[];
}

export type Reply =
  | { kind: "colours"; tokens: Token[] }
  | { kind: "checked"; runs: boolean; problems: Problem[]; sliders: Slider[]; clicks: string[]; parameters: string[] }
  | (Answer & { kind: "answer" })
  | { kind: "network"; picture: Picture | null; problems: Problem[] }
  | { kind: "completions"; from: number; options: { text: string; kind: string; detail: string }[] }
  | { kind: "file"; text: string; notes: string[] }
  | { kind: "refused"; problems: Problem[] }
  | { kind: "needs"; library: string };

/** The worker adds these. It is `idle` once it has started, and after each request. */
export type Message = Reply | { kind: "idle" } | { kind: "fetched" } | { kind: "crashed"; cause: string };
