/** CodeMirror, with colours, mistakes and completions that come from the package. */
import { acceptCompletion, autocompletion, type CompletionContext, type CompletionResult } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { type Diagnostic, lintKeymap, setDiagnostics } from "@codemirror/lint";
import { EditorState, type Extension, StateEffect, StateField } from "@codemirror/state";
import {
  Decoration, type DecorationSet, drawSelection, EditorView, highlightActiveLine,
  highlightActiveLineGutter, highlightSpecialChars, keymap, lineNumbers, placeholder,
} from "@codemirror/view";
import type { Action, Place, Problem, Reply, Token } from "./protocol";

interface Listeners {
  edit(isSliding: boolean): void;
  scroll(): void;
  run(): void;
  complete(offset: number): Promise<Extract<Reply, { kind: "completions" }> | undefined>;
}

const setColours = StateEffect.define<DecorationSet>();
const colours = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update: (old, { effects, changes }) => effects.find((each) => each.is(setColours))?.value ?? old.map(changes),
  provide: (field) => EditorView.decorations.from(field),
});

export class Editor {
  private view: EditorView;
  private extensions: Extension;

  constructor(parent: HTMLElement, private listeners: Listeners) {
    this.extensions = [
      lineNumbers(), highlightActiveLine(), highlightActiveLineGutter(), highlightSpecialChars(),
      drawSelection(), history(), colours, EditorView.lineWrapping,
      placeholder("Start with   var rain"),
      autocompletion({ override: [(context) => this.complete(context)], icons: false }),
      // Tab only accepts a completion, so it always leads out of the editor otherwise.
      keymap.of([
        { key: "Tab", run: acceptCompletion },
        { key: "Mod-Enter", run: () => (listeners.run(), true) },
        ...defaultKeymap, ...historyKeymap, ...lintKeymap,
      ]),
      EditorView.contentAttributes.of({ "aria-label": "Program" }),
      EditorView.updateListener.of(({ docChanged, viewportChanged, transactions }) => {
        if (docChanged) listeners.edit(transactions.some((each) => each.isUserEvent("input.type.slide")));
        else if (viewportChanged) listeners.scroll();
      }),
    ];
    this.view = new EditorView({ parent });
  }

  get text(): string {
    return this.view.state.doc.toString();
  }

  get inView(): [number, number] {
    return [this.view.viewport.from, this.view.viewport.to];
  }

  /** Starts a new history, so that undoing never brings back another program. */
  load(doc: string): void {
    this.view.setState(EditorState.create({ doc, extensions: this.extensions }));
    this.view.scrollDOM.scrollTop = 0;
  }

  focus(): void {
    this.view.focus();
  }

  apply({ edits }: Action): void {
    const changes = this.view.state.changes(edits);
    const anchor = changes.mapPos(edits[0]?.to ?? 0, 1);
    // What a fix leaves for the user to fill in is selected, ready to be typed over.
    const gap = edits[0]?.insert.indexOf("...") ?? -1;
    const start = (edits[0]?.from ?? 0) + gap;
    const selection = gap < 0 ? { anchor } : { anchor: start, head: start + 3 };
    this.view.dispatch({ changes, selection, scrollIntoView: true, userEvent: "input" });
    if (gap >= 0) this.view.focus();
  }

  slide(from: number, to: number, insert: string): void {
    this.view.dispatch({ changes: { from, to, insert }, userEvent: "input.type.slide" });
  }

  reveal({ from, to }: Place): void {
    const end = this.view.state.doc.length;
    this.view.dispatch({ selection: { anchor: Math.min(from, end), head: Math.min(to, end) }, scrollIntoView: true });
    this.view.focus();
  }

  colour(tokens: Token[]): void {
    const marks = tokens.map(([from, to, role]) => Decoration.mark({ class: `token-${role}` }).range(from, to));
    this.view.dispatch({ effects: setColours.of(Decoration.set(marks)) });
  }

  /** `describe` gives what appears over an underlined place. */
  underline(problems: Problem[], describe: (problem: Problem) => Node): void {
    const marks = problems.flatMap((problem): Diagnostic[] => {
      const { place, severity, message } = problem;
      if (!place || severity === "note") return [];
      return [{ from: place.from, to: place.to, severity, message, renderMessage: () => describe(problem) }];
    });
    this.view.dispatch(setDiagnostics(this.view.state, marks));
  }

  private async complete(context: CompletionContext): Promise<CompletionResult | null> {
    if (!context.explicit && !context.matchBefore(/[\p{L}_(|`"][\p{N}]*|[|=] /u)) return null;
    const found = await this.listeners.complete(context.pos);
    if (!found) return null;
    // After a word that is complete, Enter must start a new line.
    const typed = context.state.sliceDoc(found.from, context.pos);
    if (!context.explicit && found.options.some(({ text }) => text === typed)) return null;
    const options = found.options.map(({ text, kind, detail }) => ({ label: text, type: kind, detail }));
    return { from: found.from, options, filter: false };
  }
}
