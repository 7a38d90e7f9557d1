"""Says what is wrong with a statement that does not parse, in the user's words."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple, cast

from bayesdsl.diagnostics import BayesError, Diagnostic, Fix, Related, Span, listing
from bayesdsl.model.distributions import family_named
from bayesdsl.model.names import RESERVED_WORDS
from bayesdsl.syntax import ast
from bayesdsl.syntax.lalr import ParseFailure, Parser
from bayesdsl.syntax.statements import (
    CLOSERS,
    DECLARING,
    KEYWORDS,
    QUOTED,
    meant_keyword,
    statement_extents,
)


class Respelling(NamedTuple):
    """A spelling from another language or from textbooks, and what replaces it here."""

    pattern: str
    replacement: str
    message: str


_RESPELLINGS = (
    Respelling(r"===?", "=", "equality is written with a single ="),
    Respelling(r" *(?:\|\||∪) *", " or ", "either of two events is written with  or"),
    Respelling(r" *(?:&&?|∩) *", " and ", "both of two events is written with  and"),
    Respelling(r"<>|=/=|/=", "!=", "inequality is written  !="),
    Respelling(
        r"(?<==) ?((?:[\w*]+|`[^`]+`)(?: *-> *(?:[\w*]+|`[^`]+`))+)",
        r" {\1}",
        "arrows stand between { }",
    ),
    Respelling(r"-->", "->", "an arrow is written  ->"),
    Respelling(r"=>", ">=", "at least is written  >="),
    Respelling(r"=<", "<=", "at most is written  <="),
    Respelling(r"\*\*", "^", "a power is written with  ^"),
    Respelling(r":=|<-", "=", "a value is given with  ="),
    Respelling(r"//", "#", "a comment starts with  #"),
    Respelling(r"['‘]([^'’\n]*)['’]", r'"\1"', "a string stands between double quotes"),
    Respelling(r"(?<==) ?([0-9]+),([0-9]+)", r" \1.\2", "a number is written with a decimal point"),
    Respelling(r"([0-9]+)\.(?![0-9.])", r"\1", "a number does not end in a point"),
    Respelling(
        r"\{ *(0(?=, *1,)|1(?=, *2,)|[0-9]+(?=, *[.…])),[0-9, ]*(?:\.\.+|…) *, *([0-9]+) *\}",
        r"\1..\2",
        "a range is written with two points",
    ),
    Respelling(r"(?<![,{] )(?<![,{])(?:\.\.\.+|…)", "..", "a range is written with two points"),
    Respelling(r"\b(?:AND|And)\b", "and", "and  is written in small letters"),
    Respelling(r"\b(?:OR|Or)\b", "or", "or  is written in small letters"),
    Respelling(r"\b(?:NOT|Not) +\S", "not ", "not  is written in small letters"),
    Respelling(r"\b(?:given|if)\b(?=[^()]*\))", "|", '"given" is written as a bar inside P( )'),
    Respelling(r"(?<=[/0-9][0-9]),(?=[0-9]{3}\b)", "", "a number is written without commas"),
    Respelling(r"(?<=\)) *([PpE]\()(?![^\n]*\) *=)", r" * \1", "a product is written with  *"),
    Respelling(
        r"(\w+) *(?:%|\bmod\b) *(\w+)", r"mod(\1, \2)", "a remainder is written with  mod( )"
    ),
    Respelling(r"(?<=\()\|([^|\n]+)\|", r"abs(\1)", "an absolute value is written with  abs( )"),
    Respelling(r"\bxor\b", "!=", "exactly one of two variables is written with  !="),
    Respelling(r"(\w+)['’]", r"not \1", "a complement is written with  not"),
    Respelling(r"^(\w+) *~ *", r"P(\1) = ", "a distribution is given in a row"),
    Respelling(r"([-+]) *, *([-+])(?= *\})", r'"\1", "\2"', "a state that is a sign needs quotes"),
    Respelling(
        r"\b(draw|save|import|into|from|on) +([\w./-]*\w\.[a-z]\w*)",
        r'\1 "\2"',
        "the name of a file stands in quotes",
    ),
    Respelling(
        r"\) +(?:given|if) +([^()\n]+?) *(?=$|= *[0-9.])",
        r" | \1)",
        '"given" is written as a bar inside P( )',
    ),
    Respelling(r" +(?:in|∈) *(?=\{|[0-9])", ": ", "a colon stands before the states"),
    Respelling(r": *(\w+(?: *, *\w+)+)$", r": {\1}", "states stand between { }"),
    Respelling(r"(?:(?<=\))|(?<=^let )(\w+)) *: *", r"\1 = ", "a value is given with  ="),
    Respelling(r"\bis +(?=[<>=!≤≥≠]|(?:not +)?in\b)", "", "a comparison needs no  is"),
    Respelling(r"\bis +not\b", "!=", "inequality is written  !="),
    Respelling(r"\bis\b", "=", "a state is named with  ="),
    Respelling(r"\b[^\W\d]\w* *(?=\{)", r"\g<0>: ", "a colon stands before the states"),
    Respelling(r" *, *(?=[),|]|$)", "", "nothing follows this comma"),
    Respelling(r"\b[0-9]+[^\W\d]\w*", r'"\g<0>"', "a state that starts with a digit needs quotes"),
    Respelling(r"\b[^\W\d]\w*(?:[-.]\w+)+", r"`\g<0>`", "a name with - or . in it needs backticks"),
)
_EXPECTATIONS = (
    ("TABLE_BODY", "the table's rows between { and }, starting on this line"),
    ("NUMBER", "a name, a number or an opening bracket"),
    ("NAME", "a name"),
    ("RPAR", "a comma or )"),
    ("RBRACE", "a comma or }"),
    ("RSQB", "a comma or ]"),
    ("$END", "the end of the statement"),
    ("ARROW", "an arrow  ->"),
    ("_TO", "the word  to"),
    ("_COLON", "a colon"),
    ("EQUALS", "="),
    ("FROM", "the word  from"),
)
_EXAMPLES = {
    "var": "var machine: {a, b, c}",
    "decision": "decision dose: {low, high} given test",
    "utility": "utility cost = cases(treat: -100, otherwise: 0)",
    "let": "let accuracy = 99%",
    "query": "query P(a | b)",
    "observe": "observe wet",
    "assume": "assume P(a or b) = 0.8",
    "forget": "forget *",
    "assert": "assert P(a | b) = 1/2",
    "compare": 'compare "true.bif"',
    "import": 'import "alarm.bif"',
    "score": 'score on "new.csv"',
    "learn": 'learn naive_bayes(class) from "cases.csv"',
    "sweep": "sweep accuracy from 0.5 to 1 step 0.05: P(ill | positive)",
    "table": "table P(wet = [true, false] | rain) { true: 0.9, 0.1; false: 0, 1 }",
}
_ODD_CALL = re.compile(
    r"\b([PpE])(?:(?<=[Pp])r(?:ob)?)? *"
    r"(?:\{((?:[^{}]|\{[^{}]*\})+)\}|\[((?:[^\[\]]|\[[^\[\]]*\])+)\])"
)
_TOKEN = re.compile(QUOTED + r"|(?:\w|[^\x00-\x7f])+|.", re.DOTALL)


def describe(
    parser: Parser,
    span: Span,
    text: str,
    unclosed: Sequence[int],
    failures: Sequence[ParseFailure],
) -> Diagnostic:
    """Explains the parse that got furthest. `text` is that of `span`, with plain punctuation."""
    failure = max(failures, key=lambda each: each.position)
    return _Mistake(parser, span, text, unclosed, failure).diagnostic()


def _could_be_row(node: ast.Expression) -> bool:
    """Tells whether the node is a `P( )` about one variable."""
    match node:
        case ast.Call(span, ast.Name(_, "P"), (subject,)):
            return not isinstance(subject, ast.Logic) and not re.search(r"do\(|\bhad\b", span.text)
    return False


class _Mistake:
    def __init__(
        self,
        language: Parser,
        span: Span,
        text: str,
        unclosed: Sequence[int],
        failure: ParseFailure,
    ):
        self.language, self.span, self.text, self.unclosed = language, span, text, unclosed
        self.at = failure.position
        self.found = token[0] if (token := _TOKEN.match(text, self.at)) else ""
        self.first_word = word[0] if (word := _TOKEN.match(text)) else ""
        self.is_statement, self.accepted = failure.start != "expression", failure.accepted()

    def diagnostic(self) -> Diagnostic:
        """Gives the first explanation that fits, and whose fix gets the parser further."""
        guesses = (
            *(self._thousands, self._no_method, self._in_diagram),
            *(self._parents_of_draw, self._misplaced_had),
            *(self._open_quote, self._brackets, self._wrong_bracket, self._respelling),
            *(self._bad_start, self._bar, self._reserved_word, self._missing_comma),
        )
        found = (each for guess in guesses if (each := guess()))
        useful = (each for each in found if not each.fix or self._gets_further(each.fix))
        return next(useful, None) or self._unexpected()

    def _gets_further(self, fix: Fix) -> bool:
        """Tells whether the fixed text parses, at least up to and with the word after the fix."""
        start, end = fix.span.start - self.span.start, fix.span.end - self.span.start
        stop = self._next_failure(self.text[:start] + fix.text + self.text[end:])
        rest = self.text[end:]
        return stop is None or stop > start + len(fix.text) + len(rest) - len(rest.lstrip())

    def _place(self, start: int, end: int) -> Span:
        return Span(self.span.source, self.span.start + start, self.span.start + end)

    def _here(self, message: str, hint: str | None = None) -> Diagnostic:
        return Diagnostic("syntax", message, self._place(self.at, self.at + len(self.found)), hint)

    def _repaired(self, message: str, start: int, end: int, replacement: str) -> Diagnostic:
        """Reports a mistake with a fix, whose hint is the whole line put right."""
        before, after = self.span.text[:start], self.span.text[end:]
        line = before.rpartition("\n")[2] + replacement + after.partition("\n")[0]
        hint = line.strip() if len(line) < 200 else replacement
        old = self.text[start:end]
        first = end - len(old.lstrip())
        marked = self._place(first, first + len(old.strip()))
        fix = Fix(self._place(start, end), replacement)
        return Diagnostic("syntax", message, marked, f"write  {hint}", fix=fix)

    def _misplaced_had(self) -> Diagnostic | None:
        if self.found != "had":
            return None
        message = "had stands once in a question, after all that is asked and before any bar"
        start = self.text.rfind("|", 0, self.at)
        rest = re.compile(r"had\b(?:[^()|]|\([^()]*\))+(?=\))").match(self.text, self.at)
        if start >= 0 and rest and not re.search(r"\bhad\b", self.text[: self.at]):
            moved = f"{rest[0]} {self.text[start : self.at].rstrip(', ')}"
            return self._repaired(message, start, rest.end(), moved)
        return self._here(message, "write it like  P(not late had not rain and early | late)")

    def _open_quote(self) -> Diagnostic | None:
        closer = {'"': '"', "`": "`", "“": "”"}.get(self.found[:1])
        if closer is None or re.match(QUOTED, self.text[self.at :]):
            return None
        what = "name" if closer == "`" else "string"
        return self._here(
            f"this {what} is never closed", f"end it with  {closer}  on the same line"
        )

    def _brackets(self) -> Diagnostic | None:
        expected = next((c for n, c in _CLOSING_TERMINALS.items() if n in self.accepted), None)
        if self.found in CLOSERS.values() and expected not in (None, self.found):
            message = f"the open bracket is closed by {expected}, not by {self.found}"
            return self._repaired(message, self.at, self.at + 1, expected or "")
        if self.found in CLOSERS.values() and "$END" in self.accepted:
            return self._repaired(f"this {self.found} closes nothing", self.at, self.at + 1, "")
        if not self.unclosed or (self.found and "TABLE_BODY" not in self.accepted):
            return None
        opener = self.unclosed[-1]
        closer = CLOSERS[self.text[opener]]
        value = re.search(r" *=[^=]*$", self.text) if self.first_word in ("P", "p", "U") else None
        end = value.start() if value and value.start() > opener else len(self.text)
        repaired = self._repaired(f"this {self.text[opener]} is never closed", end, end, closer)
        hint = f"end it with  {closer}" if "\n" in self.text else repaired.hint
        return repaired._replace(span=self._place(opener, opener + 1), hint=hint)

    def _wrong_bracket(self) -> Diagnostic | None:
        """Mends `P{a}` and `P[a | b]`, wherever they stand."""
        for match in _ODD_CALL.finditer(self.text, max(self.at - 200, 0), self.at + 200):
            name, inside = match[1], match[2] or match[3]
            is_declared = self.first_word in DECLARING and "=" not in self.text[: match.start()]
            if match.start() <= self.at <= match.end() + 1 and not is_declared:
                message = f"{name} is followed by a round bracket"
                return self._repaired(message, *match.span(), f"{name}({inside})")
        return None

    def _respelling(self) -> Diagnostic | None:
        for respelling in _RESPELLINGS:
            pattern = re.compile(respelling.pattern)
            for match in pattern.finditer(self.text, max(self.at - 80, 0), self.at + 200):
                start, end = match.start(), match.end() - respelling.pattern.endswith(r"\S")
                if start > self.at or self.text[match.end() : self.at].strip():
                    continue
                replacement = match.expand(respelling.replacement).replace(" : ", ": ")
                found = self._repaired(respelling.message, start, end, replacement)
                if self.at < match.end():
                    if found.fix and self._gets_further(found.fix):
                        return found
                # A spelling that ends before the failure is blamed only if mending it is enough.
                elif self._next_failure(self.text[:start] + replacement + self.text[end:]) is None:
                    return found
        return None

    def _next_failure(self, mended: str) -> int | None:
        """Finds where a mended text stops parsing. Gives None unless it is one wrong statement."""
        if len(list(statement_extents(mended))) != 1:
            return None
        stops = []
        for start in ("statement", "expression", "drawn"):
            try:
                self.language.parse(mended, start, self.span.source, self.span.start)
            except ParseFailure as failure:
                stops.append(failure.position)
            except BayesError:
                return None
            else:
                return None
        return max(stops)

    def _as_expression(self) -> ast.Expression | None:
        try:
            node = self.language.parse(self.text, "expression", self.span.source, self.span.start)
            return cast(ast.Expression, node)
        except (ParseFailure, BayesError):
            return None

    def _thousands(self) -> Diagnostic | None:
        """`1,250` has two readings, so neither is applied with a click."""
        groups = re.compile(r"(?:,[0-9]{3})+\b").match(self.text, self.at)
        if not (groups and re.search(r"(?<![\w./,])[1-9][0-9]{0,2}$", self.text[: self.at])):
            return None
        message, digits = "a number is written without commas", groups[0].replace(",", "")
        whole = self._repaired(message, *groups.span(), digits)
        if digits[3:] or self.text.startswith(".", groups.end()):
            return whole
        decimal = self._repaired(message, *groups.span(), f".{digits}")
        return whole._replace(hint=f"{whole.hint}\nor, for decimals, {decimal.hint}", fix=None)

    def _no_method(self) -> Diagnostic | None:
        if not (keyword := re.match(r"learn +(?=from *[\"“])", self.text)):
            return None
        message = "learn needs a method: tables, network, naive_bayes(class) or classifier(class)"
        return self._repaired(message, keyword.end(), keyword.end(), "network ")

    def _in_diagram(self) -> Diagnostic | None:
        if re.fullmatch(r"utility *", self.text[: self.at]) and self.found == "=":
            return self._repaired("a utility needs a name", len("utility"), self.at, " payoff ")
        if self.first_word == "decision" and self.found in ("|", "~"):
            if self.found == "|":
                return self._repaired(
                    "what a decision knows follows  given", self.at, self.at + 1, "given"
                )
            hint = f"write it like  {_EXAMPLES['decision']}"
            return self._here("a decision is chosen, so it has no distribution", hint)
        if self.first_word == "decide" and self.found and self.at <= len("decide "):
            hint = "write  decide  alone; what is already known goes before it:  observe ..."
            return self._here("decide takes no items: it settles all the decisions", hint)
        return None

    def _parents_of_draw(self) -> Diagnostic | None:
        if self.found not in ("|", "given") or not re.match(r"[^~()]*[\w\]] *~[^=]", self.text):
            return None
        if self.first_word in KEYWORDS and self.first_word != "var":
            return None
        hint = "leave them out, or write a row for each case:  P(x | rain) = binomial(3, 0.5)"
        return self._here("the parents of a ~ are the variables in its distribution", hint)

    def _bad_start(self) -> Diagnostic | None:
        word = self.first_word
        if word in KEYWORDS or not self.is_statement:
            return None
        if (odd := _ODD_CALL.match(self.text)) and odd[1] != "E":
            return self._repaired(
                "P is followed by a round bracket", *odd.span(), f"P({odd[2] or odd[3]})"
            )
        if expression := self._as_expression():
            if (drawn := re.match(r"\w+ *(=) *(\w+)\(", self.text)) and family_named(drawn[2]):
                return self._repaired("a distribution follows ~", *drawn.span(1), "~")
            if re.match(r"\w+ *= ", self.text):
                return self._repaired(
                    "a named number is defined with  let", 0, len(word), f"let {word}"
                )
            if "(" in self.text or not meant_keyword(word):
                repaired = self._repaired("this is neither a row nor a command", 0, 0, "query ")
                row = f"\nor give it a value:  {self.span.text} = ..." * _could_be_row(expression)
                return repaired._replace(span=self.span, hint=f"{repaired.hint}{row}")
        if self.text[len(word) : self.at].strip():
            return None
        if word in ("P", "p"):
            return self._here("P is followed by a round bracket", "a row reads  P(a | b) = 0.8")
        message = f"a statement cannot start with {word}"
        if keyword := meant_keyword(word):
            return self._repaired(message, 0, len(word), keyword)
        hint = f"start with P( or with {listing(KEYWORDS, 'or', len(KEYWORDS))}"
        return Diagnostic("syntax", message, self._place(0, len(word)), hint)

    def _bar(self) -> Diagnostic | None:
        if self.found != "|" or "NAME" in self.accepted:
            return None
        earlier = self.text.rfind("|", 0, self.at)
        if earlier < 0 or "RPAR" not in self.accepted:
            start, end = len(self.text[: self.at].rstrip()), len(self.text[self.at + 1 :].lstrip())
            return self._repaired(
                '| means "given", and only inside P( )', start, len(self.text) - end, " or "
            )
        start = len(self.text[: self.at].rstrip())
        repaired = self._repaired(
            '| means "given", and stands once in a P( )', start, self.at + 1, ","
        )
        return repaired._replace(related=(Related(self._place(earlier, earlier + 1), "the first"),))

    def _reserved_word(self) -> Diagnostic | None:
        before = re.search(r"\bnot *$", self.text[: self.at])
        if before and self.found in (",", "}"):
            start, word = before.start(), "not"
        elif self.found in RESERVED_WORDS and "NAME" in self.accepted:
            start, word = self.at, self.found
        else:
            return None
        if self.text[start + len(word) :].lstrip()[:1] not in ("", *",)}|:="):
            return None
        message = f"{word} is a word of events, so as a name it needs backticks"
        return self._repaired(message, start, start + len(word), f"`{word}`")

    def _missing_comma(self) -> Diagnostic | None:
        if not re.match(r'\w|["`]', self.found) or "NAME" in self.accepted:
            return None
        end = len(self.text[: self.at].rstrip())
        if self.found in (*KEYWORDS, "P") and "$END" in self.accepted:
            message = "two statements on one line need a semicolon between them"
            repaired = self._repaired(message, end, end, ";")
        elif "_COMMA" in self.accepted and not re.match(r"\w+ *[\"“]", self.text[self.at :]):
            repaired = self._repaired(f"a comma is missing before {self.found}", end, end, ",")
            if (before := re.search(r"[^\W\d]\w*$", self.text[:end])) and self.found.isidentifier():
                joined = f"\nor, if it is one name:  {before[0]}_{self.found}"
                repaired = repaired._replace(hint=f"{repaired.hint}{joined}")
        else:
            return None
        return repaired._replace(span=self._place(self.at, self.at + len(self.found)))

    def _unexpected(self) -> Diagnostic:
        wanted = next((words for name, words in _EXPECTATIONS if name in self.accepted), "more")
        example = _EXAMPLES.get(self.first_word)
        hint = f"{self.first_word} is used like this:  {example}" if example else None
        if self.first_word in ("P", "p") and self.is_statement:
            hint = "a row reads  P(a | b) = 0.8"
        if self.first_word == "U" and self.is_statement:
            hint = "a row of a utility reads  U(profit | drill) = 50"
        if not self.found:
            return self._here(f"the statement ends where {wanted} should follow", hint)
        return self._here(f"found {self.found[:40]} where {wanted} should be", hint)


_CLOSING_TERMINALS = {"RPAR": ")", "RSQB": "]", "RBRACE": "}"}
