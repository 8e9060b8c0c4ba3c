"""A beginner's slip gets the hint that mends it, or none."""

import math
import re

import pytest
from click.testing import CliRunner
from scipy import stats

import foppl
from foppl.cli import app
from foppl.compiler.frontend import name_hints
from foppl.compiler.frontend.builtins import BUILTINS
from foppl.grammar.desugar import SPECIAL_FORMS

DEFINED = "(def mu 1) (def sigma 2) (def log-odds 3) (def xs [4 5]) (defn my-line [x] x) "


def hint(source):
    with pytest.raises(foppl.FopplError) as raised:
        foppl.compile(DEFINED + source)
    return raised.value.hint


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("gaussian", "(normal mean sd)"),
        ("gausian", "(normal mean sd)"),
        ("dnorm", "precision"),
        ("rnorm", "(sample (normal mean sd))"),
        ("pnorm", "(cdf (normal mean sd) x)"),
        ("normal_lpdf", "(log-prob (normal mean sd) x)"),
        ("scipy.stats.expon", "the scale, 1/rate"),
        ("dexp", "(exponential rate)"),
        ("ddexp", "(laplace loc scale)"),
        ("dist.Gamma", "WebPPL take the scale"),
        ("pm.HalfNormal", "(half-normal sd)"),
        ("dbin", "p first"),
        ("dcat", "counts from 0"),
        ("bernoulli_logit", "(bernoulli (sigmoid log-odds))"),
        ("RandomInteger", "(uniform-discrete lo hi)"),
        ("Math/exp", "(exp x)"),
        ("inv_logit", "(sigmoid x)"),
        ("plate", "(foreach "),
        ("defquery", "leave it out"),
        ("noraml", "did you mean `normal`?"),
        ("lte", "did you mean `let`?"),
        ("my_line", "did you mean `my-line`?"),
        ("kumaraswamy", "not built in; define it with (defdist kumaraswamy"),
        ("Skellam", "not built in; for data, add its log density with (factor"),
    ],
)
def test_another_name_for_a_function(name, words):
    assert words in hint(f"({name} 0 1)")


def test_a_family_is_said_to_be_missing_only_while_it_is():
    assert ("not built in" in hint("(Pareto 1 2)")) == ("pareto" not in BUILTINS)


def test_every_form_that_a_hint_offers_exists():
    for table in (name_hints._FAMILIES, name_hints._FUNCTIONS, name_hints._R_STEMS):
        for ours in table:
            missing = {*name_hints._CONTINUOUS.split(), *name_hints._OTHERS.split()}
            heads = re.findall(r"\((\S+)", ours) or {ours} - missing
            assert {*heads} <= {*BUILTINS, *SPECIAL_FORMS, "def", "defn"}


def test_the_negative_binomial_that_a_hint_offers_has_the_mean_and_variance_of_stans():
    form = hint("(neg_binomial_2 4 3)").removeprefix("write ").partition(";")[0]
    density = foppl.run(f"(let [mean 4 shape 3] (log-prob {form} 2))").value
    reference = stats.nbinom(3, 3 / 7)
    assert reference.stats() == pytest.approx((4, 4 + 4**2 / 3))
    assert math.isclose(density, reference.logpmf(2))


@pytest.mark.parametrize("source", ["(foo 1)", "(frobnicate 1)", "(predict 1)", "y", "nu", "slope"])
def test_nothing_is_suggested_when_nothing_is_near(source):
    assert hint(source).startswith(("define it", "bind it"))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("mu-1", "(- mu 1)"),
        ("log-odds*mu+1", "(+ (* log-odds mu) 1)"),
        ("-mu", "(- mu)"),
        ("1-mu", "(- 1 mu)"),
        ("mu**2", "(pow mu 2)"),
        ("log_odds", "`log-odds`"),
        ("sgima", "`sigma`"),
        ("x", "`xs`"),
        ("data$xs", "`xs`"),
        ("True", "write true"),
        ("(normal mu=0 sd=1)", "by position"),
        ("(sample normal(0, 1))", "(normal 0 1)"),
        ("(sample normal 0 1)", "(sample (normal 0 1))"),
        ("sample(normal(mu, exp(mu + 1)))", "(sample (normal mu (exp (+ mu 1))))"),
        ("(+ 1 exp(mu))", "(exp mu)"),
        ("(let [z normal(0,1) w 2] z)", "(normal 0 1)"),
        ("(let [z = 5] z)", "(let [x value]"),
        ("z <- 5", "(def x value)"),
        ("z ~ normal(0, 1)", "(def x (sample"),
        ("(normal mu - 1 - sigma * 2 1)", "(- (- mu 1) (* sigma 2))"),
        ("((mu + 1) * 2)", "(* (+ mu 1) 2)"),
        ("(if (mu > 0) 1 2)", "(> mu 0)"),
        ("(observe (normal 0 1) xs[0])", "(get xs 0)"),
        # These three would otherwise compile, and mean something else.
        ("(let [z mu + sigma] z)", "(+ mu sigma)"),
        ("(* mu xs[0])", "(get xs 0)"),
        ("(+ mu xs[0, 1])", "(get (get xs 0) 1)"),
        # These have another fault, which the tight brackets must not hide.
        ("(sample(norml 0 1))", "`normal`"),
        ("(let[z[1 2] w] z)", "(let [name value"),
        ("(reduce + xs)", "`foreach`"),
    ],
)
def test_another_syntax(source, words):
    assert words in hint(source)


def test_tight_brackets_are_still_foppl():
    source = "(defn f[x](* x 2)) (let[v[1]] (foreach[x(concat v[2 3])] (+(f x)(loop 2 0 +))))"
    assert foppl.run(source).value == [3, 5, 7]


def test_help_at_the_prompt():
    def answer(*lines):
        return CliRunner().invoke(app, "repl", input="\n".join(lines)).output

    assert re.match(r"\(normal mean sd\).*sd +a positive number", answer("help normal"), re.S)
    assert "(normal mean sd)" in answer("help gaussian")
    assert "(* 2 x)" in answer("(defn double-it [x] (* 2 x))", "help double-it")
    assert "hint" not in answer("help zebra")
    assert answer("1 + 2").splitlines()[-1].endswith("(+ 1 2)")
    for name in (*BUILTINS, *SPECIAL_FORMS):
        assert answer(f"help {name}").startswith(f"({name}")
