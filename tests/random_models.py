"""Seeded random models, with loops that are long enough to form plates and recurrences.

In a template, `$N` is an expression of kind N, and `$N<x:I>` is one that may use the variable `x`,
of kind I. The kinds: a Number, a Positive number, a Unit probability, a Test, an Index, a Vector of
two, Weights, a Map, a Distribution, a Statement, and a Long vector.
"""

import random
import re

_SHARED = {
    "N": [
        *["(if $T $N $N)", "(+ $N $N)", "(* $N $c)", "(sample $D)"] * 2,
        *["(- $N $N)", "(* $N $N)", "(/ $N $P)", "(tanh $N)", "(sin $N)", "(abs $N)", "(log $P)"],
        *["(max $N $N)", "(min $N $N $c)", "(pow $N 2)", "(log1p $U)", "(logit $U)", "$P", "$I"],
        *["(get $V $I)", "(get $V $I $N)", "(last $V)", "(dot $V $V)", "(log-sum-exp $V)"],
        *["(get $M (if $T :a :b))", "(get {0 $N 1 $N} $I)", "(get [$N $c $N $c $c $N] (+ $I $I))"],
        *["(do $S $N)", "(observe $D $N)", "(log-prob $D $N)", "(cond $T $N $T $N :else $N)"],
        *["(mean $L)", "(* 0.1 (dot $L $xs))", "(get $L (* 2 $I))", "(log-sum-exp $L)"],
        "(if $T $N $F)",
    ],
    "F": ["(sqrt $N)", "(log $N)", "(first [])", "nil", "(get $V (+ $I 1))", "(get $M :c)"],
    "P": [
        *["(exp (tanh $N))", "(+ $P $P)", "(* $P $P)", "(/ $P $P)", "(sqrt $P)", "(softplus $N)"],
        *["(pow $P $U)", "(if $T $P $P)", "(get $W $I)", "(+ 1 (exp (sin $N)))", "(+ $I 0.5)"],
        "(if $T $P $N)",
    ],
    "U": [
        *["(sigmoid $N)", "(/ 1 (+ 1 (exp (- $N))))", "(- 1 $U)", "(* $U $U)", "(if $T $U $U)"],
        *["(first (softmax $V))", "(exp (- $P))", "(get [$U $U] $I)", "(cdf (logistic $N 2) $N)"],
    ],
    "T": [
        *["(sample (flip $U))", "(> $N $c)", "(not $T)", "(and $T $T)", "(or $T $T)", "$I"],
        *["(= $I $I)", "(nil? (when $T $N))", "(if $T $T (> $F $c))"],
    ],
    "I": [
        *["(sample (discrete $W))", "(sample (bernoulli $U))", "(if $T $I $I)", "(if $T 1 0)"],
        *["(sample (uniform-discrete 0 (+ 1 $I)))", "(sample (binomial $I $U))", "(- 1 $I)"],
        *["(last (sample (multinomial 1 $W)))", "(sample (truncated (poisson $P) 0 1))"],
        "(mod (sample (uniform-discrete -1 2)) 2)",
    ],
    "V": [
        *["[$N $N]", "[$N $N]", "(if $T $V $V)", "(get [$V $V] $I)", "(put $V $I $N)", "$W"],
        *["(foreach 2 [x $V] $N<x:N>)", "(+ $V $N)", "(vals $M)", "(remove [$N $N $N] $I)"],
        *["(sample (if $T (dirac $V) (dirac $V)))", "(if $T $V (when $T $V))"],
    ],
    "W": [
        *["[$P $P]", "(softmax $V)", "(if $T $W $W)", "(get [$W $W] $I)", "[$I 1]"],
        "(sample (multinomial 2 $W))",
    ],
    "M": ["{:a $N :b $N}", "(if $T $M $M)", "(put $M (if $T :a :b) $N)", "(get [$M $M] $I)"],
    "D": [
        *["(if $T $D $D)", "(get [$D $D] $I)", "(if $T $D (when $T $D))"],
        *["(discrete $W)", "(bernoulli $U)", "(binomial 2 $U)"],
    ],
    "S": [
        *["(observe (normal $N $P) $c)", "(observe (laplace $N $P) $N)", "(observe $D 1)"],
        *["(observe $D nil)", "(when $T $S)", "(when $T $S $S)", "(if $T $S $S)", "(factor $N)"],
        *["(observe (poisson $P) $I)", "(observe (flip $U) $T)", "(observe (gamma $P $P) $P)"],
        *["(observe (uniform (- $P) (+ 1 $P)) $U)", "(observe (multinomial 3 $W) [1 2])"],
        *["(observe (mvn $V $C) $V)", "(observe (dirichlet [$P $P]) [0.3 0.7])"],
        *["(when $T (when (> $F $c) (when $T $S)))", "(observe (poisson (last $W)) 1)"],
        "(observe (truncated (normal $N $P) (- $P) (if $T 2 ##Inf)) 0.5)",
        "(observe (dirac (or $T $T)) true)",
        "(foreach $n [x $L y $xs] (observe (normal (+ $N (* x $N)) $P) y))",
        "(foreach $n [x $xs y $bits] (observe (bernoulli $U<x:N>) y))",
        "(foreach $n [x $L g $bits] $S<x:N,g:I>)",
    ],
    "C": ["[[1 0.5] [0.5 2]]", "(let [r $U] [[(+ 1 $P) r] [r 1]])", "(if $T $C $C)"],
    "L": [
        *["(foreach $n [x $L g $bits] $N<x:N,g:I>)", "(* $N $L)", "(+ $L $L)", "(reverse $L)"],
        *["(if $T $L $L)", "(let [v $L] (foreach $n [i $places] (get v i)))", "$loop", "$loop"],
    ],
}
_CONTINUOUS = {
    "P": [
        *["(sample (gamma (+ 1 $P) $P))", "(sample (log-normal (tanh $N) $U))"],
        *["(sample (half-normal $P))", "(sample (weibull 2 $P))", "(sample (exponential $P))"],
    ],
    "U": ["(sample (beta (+ 1 $P) 2))", "(sample (uniform 0 $U))"],
    "V": ["(sample (mvn $V $C))"],
    "W": ["(sample (dirichlet [(+ 1 $P) 2]))"],
    "N": ["(+ $N (* $P (sample (normal 0 1))))", "(let [z (sample (normal 0 2))] (+ $N (* z $P)))"],
    "D": [
        *["(normal $N $P)"] * 4,
        *["(student-t (+ 4 $P) $N $P)", "(logistic $N $P)", "(gamma 2 $P)", "(poisson $P)"],
        *["(uniform (- $P) (+ 1 $P))", "(truncated (normal $N $P) (- $P) (if $T 2 ##Inf))"],
    ],
    "L": ["(foreach $n [x $xs] (sample (normal (+ x $N) $P)))"],
}
_LEAVES = {
    "N": ["$c"],
    "F": ["nil"],
    "P": ["0.6", "1.7"],
    "U": ["0.3", "0.8"],
    "T": ["(sample (flip 0.6))"],
    "I": ["0", "1"],
    "V": ["[$c $c]"],
    "W": ["[1 3]"],
    "M": ["{:a $c :b $c}"],
    "D": ["(binomial 2 0.4)"],
    "S": ["(observe (normal $c 1) 1)"],
    "C": ["[[1 0] [0 1]]"],
    "L": ["$xs"],
}
_HOLE = re.compile(r"\$(\w+)(?:<([^>]*)>)?")
_STEPS = [
    "(append v (tanh $N<a:N,b:N,x:N>))",
    "(append v (+ (* 0.5 a) (* 0.2 (tanh b)) (tanh $N<x:N>)))",
    "(append v (if (= 1 (get $bits i)) (sin (+ a $N<x:N>)) (* 0.5 (tanh $N<a:N,b:N>))))",
    "(let [w (sin (+ a $N<x:N>))] (append v (* w (cos (if (= 1 (get $bits i)) w b)))))",
]


class _Writer:
    def __init__(self, seed, finite, lengths):
        self.random = random.Random(seed)
        self.rows = self.random.choice(lengths)
        extra = {} if finite else _CONTINUOUS
        self.templates = {kind: [*found, *extra.get(kind, ())] for kind, found in _SHARED.items()}
        self.functions = []

    def column(self, entry):
        return f"[{' '.join(str(entry()) for _ in range(self.rows))}]"

    def constant(self):
        return round(self.random.uniform(-1.5, 1.5), 3)

    def fill(self, template, depth, scope):
        def hole(match):
            added = dict(pair.split(":") for pair in match[2].split(",")) if match[2] else {}
            return self.expression(match[1], depth, {**scope, **added}, added)

        return _HOLE.sub(hole, template)

    def loop(self, depth, scope):
        name, outer = f"step{len(self.functions)}", " ".join(scope)
        self.functions.append(None)
        position = len(self.functions) - 1
        inner = {**scope, "a": "N", "b": "N", "x": "N"}
        step = self.fill(self.random.choice(_STEPS), depth, inner)
        lags = f"a (last v) b (get v i) x {self.fill('(get $xs i)', 0, {})}"
        self.functions[position] = f"(defn {name} [i v {outer}] (let [{lags}] {step}))"
        return f"(drop 2 (loop {self.rows} {self.fill('$V', depth, scope)} {name} {outer}))"

    def expression(self, kind, depth, scope, favoured=()):
        choose = self.random
        literals = {
            "c": lambda: str(self.constant()),
            "n": lambda: str(self.rows),
            "xs": lambda: self.column(self.constant),
            "bits": lambda: self.column(lambda: choose.randrange(2)),
            "places": lambda: self.column(lambda: choose.randrange(self.rows)),
            "loop": lambda: self.loop(depth, scope),
        }
        if kind in literals:
            return literals[kind]()
        variables = [name for name, known in scope.items() if known == kind]
        if variables and choose.random() < (0.9 if not depth else 0.1 if favoured else 0.3):
            return choose.choice(variables + [name for name in variables if name in "abxg"] * 2)
        if not depth:
            return self.fill(choose.choice(_LEAVES[kind]), 0, scope)
        if choose.random() < 0.15:
            name, bound = choose.choice("pqrs"), choose.choice("NNPTIVD")
            value = self.expression(bound, depth - 1, scope)
            body = self.expression(kind, depth, {**scope, name: bound})
            return f"(let [{name} {value}] {body})"
        template = choose.choice(self.templates[kind])
        hidden = {"r", "v", "z"} & set(re.findall(r"\(let \[(\w)", template))
        return self.fill(template, depth - 1, {n: k for n, k in scope.items() if n not in hidden})


def random_model(seed, finite=False, lengths=(3, 5, 13, 19, 37, 70), depth=3):
    """With `finite`, every latent has a few values only."""
    writer = _Writer(seed, finite, lengths)
    scope = {"c": "T", "k": "I"}
    bindings = "c (sample (flip 0.5)) k (sample (discrete [2 3]))"
    if finite:
        bindings += " m (- (sample (binomial 2 0.4)) 0.7) t (+ k 0.5) u (if c 0.2 0.6)"
    else:
        bindings += " m (sample (normal 0 1)) t (sample (gamma 4 4)) u (sample (beta 3 3))"
    scope |= {"m": "N", "t": "P", "u": "U"}
    body = writer.fill("$S $S [$N $V]", depth, scope)
    return "\n".join([*writer.functions, f"(let [{bindings}] {body})"])
