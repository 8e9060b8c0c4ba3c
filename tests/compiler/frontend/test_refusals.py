from textwrap import dedent

import pytest

import foppl

COIN = "(sample (flip 0.5))"

# Each program marks the expected line and column with a ▶.
REFUSALS = {
    # Reading
    "(let [x 1]\n  ▶(+ x 1": "this `(` is never closed",
    "(+ 1 2)▶)": "this `)` closes nothing",
    "(let [x 1▶) x)": "this `)` cannot close the `[` at 1:6",
    '(count ▶"abc)': "this string is never closed",
    '▶"a\\qb"': "unknown escape",
    "(* ▶2x 1)": "`2x` is not a number",
    "▶1/0": "`1/0` is not a number",
    "▶'(1 2)": "FOPPL has no quoting",
    "(+ x ▶^ 2)": "(pow x 2)",
    "{▶: 1}": "a keyword needs a name",
    "[1 ▶#_]": "`#_` has no form after it",
    "1 ▶#_ ; #_": "`#_` has no form after it",
    "(let [a▶\u200b 1] a)": "the invisible character `\\u200b`",
    "1 ▶\x00": "`\\x00` is not part of FOPPL",
    # The shape of forms
    "▶; nothing": "no expression",
    "▶(defn f [] 1)": "no expression",
    "1 (def a ▶2)": "a `def` comes after the result",
    "▶(def a) 1": "`def` needs a name and a value",
    "(do ▶(def a 1))": "`def` belongs at the top level",
    "▶(defn f [x]) 1": "`defn` needs a name, parameters and a body",
    "(defn f ▶(x) x) (f 1)": "parameters in square brackets",
    "(defn f [] 1) (defn ▶f [] 2) 1": "`f` is already defined",
    "(let ▶(x 1) x)": "bindings in square brackets",
    "(let [x 1 ▶y] x)": "come in pairs",
    "(let [▶1 2] 3)": "cannot be bound",
    "(cond 1 2 ▶3)": "needs a value after it",
    "{:a 1 ▶:b}": "a value for each key",
    "▶(1 2 3)": "must be followed by the name of a function",
    "▶()": "must be followed by the name of a function",
    "▶(foreach [] 1)": "needs a count",
    "▶(foreach 3 [])": "has no body",
    "(loop 3 0 ▶if)": "needs the name of a function",
    # First order
    "(defn f [] (g))\n(defn g [] ▶(f))\n(f)": "the cycle f → g → f",
    "(let [f ▶(fn [x] x)] (f 1))": "use `foreach`, or `loop`",
    "(loop 3 0 ▶(fn [i x] x))": "first-order",
    "(loop 3 0 ▶#(+ % 1))": "first-order",
    "▶(map inc [1 2])": "it has no `map`",
    "(defn step [] 1) (let [steps 2] [▶step])": "use `foreach`, or `loop`",
    "(let [v [1]] ▶(v 0))": "(get v index)",
    # Names and arities
    "(let [slope 1]\n  ▶slpoe)": "did you mean `slope`?",
    "(sample ▶(nromal 0 1))": "did you mean `normal`?",
    "(if true 1 ▶missing)": "unknown name `missing`",
    "(let [_ 1] ▶_)": "cannot be read",
    "(defn f [] ▶b) (def a (f)) (def b 1) a": "used before its `def` has run",
    "(defn f [x] x) ▶(f 1 2)": "`f` takes 1 argument, but is given 2",
    "(defn f [x] x) (loop 2 0 ▶f)": "`loop` gives it the index",
    "▶(observe (normal 0 1))": "`observe` takes 2 arguments, but is given 1",
    "▶(normal 0)": "write (normal mean sd)",
    "▶(student-t 3 0)": "takes 1 or 3 arguments",
    "▶(put {} :a 1 :b)": "takes a value for each key",
    # Counts and shapes
    "(foreach ▶(sample (poisson 3)) [] 1)": "must be constant at compile time",
    f"(when {COIN} ▶(range (sample (poisson 3))))": "depends on a `sample`",
    "(loop ▶2.5 0 +)": "must be a whole number, zero or more, but is 2.5",
    "(foreach 3 [x ▶[1 2]] x)": "has 2 elements, but the count is 3",
    "(foreach [x ▶[1] y [1 2]] x)": "has 1 element, and another has 2",
    "(foreach [x ▶5] x)": "needs a vector, but is given 5",
    f"(count ▶(if {COIN} [1] [1 2]))": "must have one shape",
    f"▶{{{COIN} 1}}": "keys must be constant",
    "▶(mat-mul [[1 2]] [[1 2]])": "cannot multiply 1×2 by 1×2",
    "▶(dot [1] [1 2])": "vectors of one length",
    # Constant faults
    "(+ 1 ▶(get [1 2] 2))": "has no index 2",
    f"▶(get [1 2] (if {COIN} 2 3))": "no value that this index can take",
    "▶(get {:alpha 1} :alhpa)": "did you mean `:alpha`?",
    "[1 {:a ▶(first [])}]": "has no `first`",
    "▶(conj {} [1])": "a [key value] pair",
    "(factor ▶(log -1))": "(log -1) is not a number",
    "▶(+ 1 (normal 0 1))": "draw from it with (sample …)",
    "▶(+ 1 (dirac [1]))": "must be a number",
    "(when ▶(first []) (factor 1))": "has no `first`",
    "▶(sample 3)": "`sample` needs a distribution, but is given 3",
    "(sample ▶(normal 0 -1))": "the sd of `normal` must be a positive number, but is -1",
    f"(sample (if {COIN} ▶(normal 0 -1) (normal 1 -1)))": "must be a positive number",
    "(sample ▶(uniform 2 1))": "needs lo below hi",
    "(sample ▶(discrete [0 0]))": "a weight that is above zero",
    "(sample ▶(mvn [0 0] [[1 2] [2 1]]))": "positive definite",
    "▶(observe (poisson 1) -1)": "this `poisson` cannot give -1",
    "▶(observe (binomial 3 0.5) 4)": "at most 3",
    "▶(observe (dirichlet [1 1]) [0.5 0.6])": "shares whose sum is 1",
    "▶(observe (dirac [1 2]) [1 3])": "both are constant, and they differ",
    f"▶(observe (normal 0 1) (when {COIN} 1))": "nil on some runs only",
    f"▶(observe (if {COIN} (dirac :a) (normal 0 1)) 0)": "inside its own arm",
}


@pytest.mark.parametrize("marked", REFUSALS, ids=ascii)
def test_refusal(marked):
    with pytest.raises(foppl.FopplError) as refusal:
        foppl.compile(marked.replace("▶", ""))
    error, before = refusal.value, marked[: marked.index("▶")].split("\n")
    assert REFUSALS[marked] in str(error)
    assert (error.line, error.column) == (len(before), len(before[-1]) + 1)
    assert error.hint


def test_an_error_shows_the_line_the_calls_and_the_loop_index():
    source = "(defn see [y]\n  (observe (poisson 1) y))\n(foreach [y [1 -2]] (see y))"
    with pytest.raises(foppl.FopplError) as refusal:
        foppl.compile(source, filename="m.foppl")
    assert str(refusal.value) == dedent("""\
        m.foppl:2:3: error: this `poisson` cannot give -2: a value must be a whole number \
that is zero or more
          2 |   (observe (poisson 1) y))
            |   ^^^^^^^^^^^^^^^^^^^^^^^
          in `see`, called at m.foppl:3:21
          at index 1 of the loop at m.foppl:3:1
          hint: check the data, or choose a family that can give this value""")


def test_a_dirac_that_is_a_number_on_some_runs_cannot_observe_a_vector():
    with pytest.raises(foppl.FopplError, match="split the value in different ways"):
        foppl.compile("(observe (dirac (when (sample (flip 0.5)) 1)) [1 1])")
