"""Seeded random models, with loops that are long enough to form plates and recurrences.

In a template, `$N` is an expression of kind N, and `$N<x:I>` is one that may use the variable `x`,
of kind I. The kinds: a Number, a Positive number, a Unit probability, a Test, an Index, a Vector of
two, Weights, a Map, a Distribution, a Statement, a Long vector, a Fault, a Covariance, and any
matriX of two by two.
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
        *["(sd $L)", "(max $L)", "(prod $V)", "(get (get $X $I) $I)", "(erf $N)", "(lgamma $P)"],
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
        *["(where [$T $T] $V $N)", "(get $V [$I $I])", "(mat-mul $X $V)", "(mat-solve $C $V)"],
        "(mat-diag $X)",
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
        *["(observe (normal $L $P) $xs)", "(observe (bernoulli (sigmoid $L)) $bits)"],
        *["(observe (ordered (normal $N $P) 2) [-0.2 0.4])", "(observe (rayleigh $P) $P)"],
        *["(observe (mvn-cholesky $V (mat-cholesky $C)) $X)", "(observe (flip $U) [1 nil])"],
    ],
    "X": [
        *["[$V $V]", "(mat-mul $X $X)", "(mat-transpose $X)", "(mat-cholesky $C)", "(+ $X $V)"],
        *["(if $T $X $X)", "(mat-diag $V)", "(mat-relu $X)"],
    ],
    "C": ["[[1 0.5] [0.5 2]]", "(let [r $U] [[(+ 1 $P) r] [r 1]])", "(if $T $C $C)"],
    "L": [
        *["(foreach $n [x $L g $bits] $N<x:N,g:I>)", "(* $N $L)", "(+ $L $L)", "(reverse $L)"],
        *["(if $T $L $L)", "(let [v $L] (foreach $n [i $places] (get v i)))", "$loop", "$loop"],
        *["(where (> $L $c) $L $N)", "(get $V $bits)", "(get $L $places)", "(tanh (cumsum $L))"],
        "(mat-mul (mat-transpose [$L $xs]) $V)",
    ],
}
_CONTINUOUS = {
    "P": [
        *["(sample (gamma (+ 1 $P) $P))", "(sample (log-normal (tanh $N) $U))"],
        *["(sample (half-normal $P))", "(sample (weibull 2 $P))", "(sample (exponential $P))"],
        "(sample (rayleigh $P))",
    ],
    "U": ["(sample (beta (+ 1 $P) 2))", "(sample (uniform 0 $U))"],
    "V": [
        *["(sample (mvn $V $C))", "(sample (normal $V $P))"],
        "(sample (ordered (normal (tanh $N) 1) 2))",
    ],
    "W": ["(sample (dirichlet [(+ 1 $P) 2]))"],
    "N": ["(+ $N (* $P (sample (normal 0 1))))", "(let [z (sample (normal 0 2))] (+ $N (* z $P)))"],
    "D": [
        *["(normal $N $P)"] * 4,
        *["(student-t (+ 4 $P) $N $P)", "(logistic $N $P)", "(gamma 2 $P)", "(poisson $P)"],
        *["(uniform (- $P) (+ 1 $P))", "(truncated (normal $N $P) (- $P) (if $T 2 ##Inf))"],
    ],
    "L": ["(foreach $n [x $xs] (sample (normal (+ x $N) $P)))", "(observe (normal $L $P) $gaps)"],
}
# Nothing here draws, so the rows of a site are alike enough to be one array.
_REGRESSIONS = {
    "N": [
        *["(+ $N $N)", "(* $N $N)", "(* $N x)", "(+ $N (* m x))", "(- $N $N)", "(/ $N $P)"],
        *["(get effects j)", "(get effects g)", "(* $P (get noise j))", "(get [$N $N] g)"],
        *["(get [0 m t] (mod j 3))", "(if (> x $N) $N $N)", "(if (= g 1) $N $c)", "(tanh $N)"],
        *["(max $N $N)", "(abs $N)", "(log $P)", "(dot [$N $N] [x g])", "(log-sum-exp [$N $N])"],
        *["(get [$N $N] (if (> $N x) 1 0))", "(pow $N 2)", "(* g $N)", "(logit $U)", "$P"],
        *["(get path j)", "(sqrt (* g $P))", "(pow (* j $P) $U)", "(log-prob $D $P)"],
    ],
    "P": [
        *["(exp (tanh $N))", "(exp (* 0.3 $N))", "(+ $P $P)", "(* $P $P)", "(/ $P $P)", "(+ j $P)"],
        *["(sqrt $P)", "(softplus $N)", "(pow $P $U)", "(get [$P $P] g)", "(get shares g)"],
    ],
    "U": [
        *["(sigmoid $N)", "(/ 1 (+ 1 (exp (- $N))))", "(- 1 $U)", "(* $U $U)", "(get [$U $U] g)"],
        *["(get shares g)", "(cdf (normal 0 2) $N)", "(- 1 (exp (- $P)))"],
    ],
    "D": [
        *["(normal $N $P)"] * 3,
        *["(student-t (+ 1 $P) $N $P)", "(laplace $N $P)", "(logistic $N $P)", "(cauchy $N $P)"],
        *["(gamma (+ 0.5 $P) $P)", "(exponential $P)", "(log-normal (tanh $N) $U)"],
        *["(weibull (+ 0.5 $U) $P)", "(half-normal $P)", "(half-cauchy $P)"],
        *["(inverse-gamma (+ 1 $P) $P)", "(chi-squared (+ 1 $P))", "(half-student-t 3 $P)"],
        *["(truncated (normal (tanh $N) (+ 0.5 $P)) 0 ##Inf)", "(uniform (- $P) (+ 3 $P))"],
    ],
    "S": [
        *["(observe (normal $N $P) x)", "(observe $D w)"] * 4,
        *["(observe (bernoulli $U) g)", "(observe (binomial (+ j 1) $U) g)"] * 2,
        *["(observe (poisson $P) j)", "(observe (poisson (* g $P)) (* g j))", "(observe $D 1)"],
        *["(observe (negative-binomial $P $U) j)", "(observe (geometric $U) j)"],
        *["(observe (beta $P $P) (/ w 3))", "(observe (rayleigh $P) w)", "(factor (tanh $N))"],
        *["(observe (discrete (softmax [$N $N])) g)", "(observe (normal $N $P) (when (< x 1) x))"],
        *["(observe (normal [$N $N] $P) [x w])", "(observe (get [$D $D] g) w)"],
    ],
}
_RAYLEIGH = """(defdist rayleigh [s] x :support [0 ##Inf]
  :log-prob (- (log x) (* 2 (log s)) (/ (* x x) (* 2 s s)))
  :draw (* s (sqrt (* 2 (sample (exponential 1))))))"""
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
    "X": ["[[$c $c] [$c $c]]"],
    "L": ["$xs"],
}
_PRIORS = ["(normal 0 1)", "(normal 0 3)", "(student-t 4 0 0.2)", "(normal 0 (if c 2 0.05))"]
_EXTREMES = ["0", "1e-320", "1e-160", "1e-9", "800", "1e19", "1e160", "1.7e308"]
_HOLE = re.compile(r"\$(\w+)(?:<([^>]*)>)?")
_FOREACH = "(foreach [x xs, g gs, j js, w ws] ROW)"
_BROADCAST = "(let [x xs, g gs, j js, w ws] ROW) m"
_NAMES = "xs gs js ws m t u effects noise path shares"
_SCAN = f"""(defn step [i [a v k] {_NAMES}]
  (let [x (get xs i) g (get gs i) j (get js i) w (get ws i)] ROW))

(loop $n [m 1 0.5] step {_NAMES}) m"""
_CHAIN = f"""(defn step [i state {_NAMES}]
  (let [x (get xs i) g (get gs i) j (get js i) w (get ws i)] ROW))

(loop $n START step {_NAMES}) m"""
# A first state, and a step.
_CHAINS = [
    (
        "(discrete [1 t])",
        "(let [z (sample state)] (observe (normal (get [$N $N] z) $P) x) $S"
        " (get [(discrete shares) (discrete [u 1])] z))",
    ),
    ("(sample (flip u))", "(let [z (sample (flip (if state $U $U)))] (observe (normal z $P) x) z)"),
    (
        "(sample (discrete [1 1 t]))",
        "(let [z (sample (discrete (get [[1 t 0] [0 1 u] [2 0 1]] state)))]"
        " (observe (normal (+ z $N) $P) x) z)",
    ),
    (
        "[0 t]",
        "(let [z (sample (binomial 2 (get [$U $U u] (first state))))]"
        " (observe (poisson (+ (first state) z $P)) j) (factor (* z $N)) [z t])",
    ),
]
_MIXTURES = [
    "(let [z (sample (discrete [$P $P 1]))] (observe (normal (get [$N $N m] z) $P) x) $S)",
    "(let [z (sample (flip $U))] (observe (normal (if z $N $N) (get [$P t] z)) x) (factor z))",
    "(if (sample (flip $U)) (observe $D w) (observe $D w))",
    "(let [z (sample (binomial 2 $U))] (observe (poisson (+ z $P)) j) (observe $D w))",
    "(observe (discrete (get [shares [$P 1]] (sample (discrete shares)))) g)",
    "(when (> $N $N) $S)",
    "(factor (log-prob $D w)) (observe (normal $N (+ 1 x $P)) (* x $N))",
]
_OWN = "(foreach [x xs, g gs, j js, w ws] {})"
_ROW_PRIORS = [
    "(normal $N $P)",
    "(normal m t)",
    "(normal 0 1)",
    "(student-t 4 $N $P)",
    "(log-normal (tanh $N) $U)",
    "(gamma (+ 1 $P) $P)",
    "(beta $P 2)",
    "(uniform (- $P) $P)",
    "(truncated (normal $N 1) (- $P) ##Inf)",
    "(normal $N (+ 1 x $P))",
]
# What is made of the vector `v`, which has a latent for each row.
_ROW_VALUES = [
    "v",
    "v",
    "(+ m (* t v))",
    "(* t v)",
    "(tanh (+ v xs))",
    "(get v $places)",
    "(* t (get v $places))",
    "(get (+ m (* t v)) $places)",
    "(get (get v $places) $places)",
    "(cumsum v)",
    "(cumsum (* t v))",
    "(get (cumsum (sin v)) $places)",
    "(- v (mean v))",
    "(+ (first v) (last (cumsum v)) v)",
    "(reverse v)",
]
_ROW_USES = [
    "(foreach [x xs, g gs, j js, w ws, a made] (observe (normal (+ a $N<a:N>) $P) x) $S<a:N>)",
    "(observe (normal made t) xs)",
    "(observe (bernoulli (sigmoid made)) gs)",
    "(observe (bernoulli (get (sigmoid made) $places)) gs)",
    "(observe (normal (drop 1 made) t) (take (dec $n) made))",
    "(observe (normal (sum made) 9) 1) (factor (* 0.5 (sum (log-prob (normal v t) xs))))",
    "(observe (normal (sample (normal made t)) 1) xs)",
]
# `table` has a row for each of `xs` and `wide` a column, and both have a cell for each effect.
_NESTS = [
    _OWN.format("(foreach [e effects] $S<e:N>) $S"),
    "(foreach [e effects] " + _OWN.format("$S<e:N>") + " $S<e:N>)",
    "(foreach [row table, g gs, j js, w ws] (foreach [x row, e effects] $S<e:N>))",
    "(foreach [row wide, e effects] (foreach [x row, g gs, j js, w ws] $S<e:N>))",
    "(foreach [row table, x xs] (observe (normal (+ effects (* m x)) t) row))",
    "(foreach [row wide, e effects] (observe (normal (* e xs) (+ t ws)) row))",
    "(foreach [row table] (let [a (sample (normal m t))] (observe (normal (* a effects) 1) row)))",
    "(foreach [row table] (let [z (sample (flip u))] (observe (normal (* z effects) t) row)))",
    "(observe (normal (foreach [x xs] (* x effects)) t) table) (observe (normal ws t) wide)",
    "(observe (normal (tanh (+ (foreach [w ws] [w]) path)) t) table)",
    "(factor (* t (log-prob (normal effects 2) table))) (factor (log-prob (cauchy xs t) wide))",
    "(let [a (sample (normal xs t))] (observe (normal (for [x a, e noise] (* x e)) t) flat))",
    "(for [i (range $n), k (range (count path))]"
    " (observe (normal (* (get ws i) (get path k)) t) (get-in table [i k])))",
    "(foreach [e noise] (foreach [row table, w ws] (observe (normal (* e w path) t) row)))",
]
_APPENDS = [
    ("[]", "(append state $N)"),
    ("[m]", "$S (append state (sample (normal $N t)))"),
    ("[]", "(let [z (sample (normal $N t))] $S<z:N> (conj state z))"),
    ("[]", "(append state (observe (normal $N t) (when (< x 1.3) x)))"),
    ("[0 m]", "(let [a (last state)] $S<a:N> (append state (tanh (+ a $N<a:N>))))"),
    ("[m]", "(append state (sample (normal (* u (last state)) $P)))"),
    ("[0]", "(append state (observe (normal (* u (last state)) t) x))"),
    ("[0]", "(append state (observe (normal (* u (last state)) t) (get $gaps i)))"),
    ("[m]", "(let [z (sample (normal (last state) t))] $S<z:N> (append state z))"),
    ("[t]", "(append state (if (= g 1) (+ t (* u (last state))) (if (> x 0) $P 1)))"),
    ("[m]", "(let [a (last state)] $S<a:N> (append state (if (> x 0) (tanh $N<a:N>) $N)))"),
    (
        "[(sample (flip u))]",
        "(let [z (sample (flip (if (last state) $U u)))] (observe (normal z $P) x)"
        " (append state z))",
    ),
    ("[(sample (flip u))]", "(append state (sample (flip (get [$U u] (last state)))))"),
]
_LAST = "(observe (normal (first end) 1) 0) m"
_WALKS = [
    "(let [h (+ (* u a) (* v (sample (normal 0 1))))] (observe (normal h $P) x) [h v k])",
    "(let [z (sample (normal a t))] (observe (normal z v) x) [z (+ t (cdf (normal 0 2) a)) k])",
    "(let [z (sample (normal a v))] (observe (normal (+ z $N) $P) x) $S [z v k])",
    "(let [z (sample (normal (* u a) $P))] (observe (normal 0 (exp (tanh z))) x) [z v k])",
    "(let [z (sample (gamma 9 (+ 8 (tanh v))))] (observe (poisson z) j) [(tanh $N) z k])",
    "(let [z (sample (normal 0 1))] (observe (normal a 1) x) [(+ (* u a) (* t z)) (+ t $U) k])",
    "(let [z (sample (normal a t))] (observe (normal a v) x) [(tanh (+ m $N)) v k])",
]
_SEVERAL = [
    "(let [a (sample $prior) b (sample $prior)] (observe (normal (+ a (* b x)) $P) w) $S<a:N,b:N>)",
    "(let [a (sample (normal m t)) b (sample (normal a $P))] (observe (normal b $P) x) [a b])",
    "(let [a (+ m (* t (sample (normal 0 1)))) b (sample (gamma 4 4))] (observe (normal a b) x))",
    "(let [z (sample (flip $U)) a (sample (normal (* z m) $P))] (observe (normal a $P) x) $S<a:N>)",
    "(let [a (sample (normal m t)) z (sample (flip (sigmoid a)))] (observe (normal z $P) x) a)",
    "(let [z (sample (flip u)) c (sample (discrete [1 $P 2]))] (observe (normal (* z c m) $P) x))",
    "(let [b (sample (normal [m $N] t))] (observe (normal (dot b [1 x]) $P) w) b)",
    "(let [b (foreach [e effects] (sample (normal e t)))] (observe (normal (sum b) $P) w))",
    "(foreach [e [m $N]] (let [a (sample (normal e t))] (observe (normal a $P) x) a))",
    "(let [b (last (foreach 2 [] (sample (normal m t))))] (observe (normal b $P) w))",
    "(foreach [c [0 1]] (let [a (if c (sample (normal m t)) $N)] (observe (normal a $P) x)))",
    "(foreach [c [0 1]] (let [a (if c $N (sample (normal m t)))] (observe (normal a $P) x)))",
]
# A first state, and a step of a short `loop` inside each row.
_PANELS = [
    ("t", "(let [e (- (observe (normal m state) (+ x i)) m)] (+ $U (* u (tanh (* e e state)))))"),
    ("m", "(let [z (sample (normal state t))] (observe (normal z $P) (* x i)) z)"),
    ("m", "(let [z (+ state (* t (sample (normal 0 1))))] (observe (normal z $P) x) z)"),
    ("1", "(let [z (sample (flip (* state u)))] (observe (flip (+ 0.1 (* 0.8 z $U))) g) z)"),
    ("0", "(let [z (sample (discrete (get [[1 t] [u 1]] state)))] (observe (normal z $P) x) z)"),
]
# The same for a long one. `y` and `c` have gaps, and `c` is a count.
_SERIES = [
    ("t", "(let [e (- (observe (normal m (sqrt state)) y) m)] (+ t (* u e e) (* 0.3 state)))"),
    ("m", "(observe (normal (* u state) $P) y)"),
    ("0", "(observe (normal (if (> state 0) m (* u state)) t) (- x state)) (* 2 x)"),
    ("0", "(if (> state 0) (observe (normal m t) y) (observe (normal state 2) y))"),
    ("[0 1 0]", "(let [[a b c] state] [(observe (normal (+ (* u a) (* m b) c) t) y) a b])"),
    ("[0 1 m]", "(let [[a b e] state] [x a (- (observe (normal (* u (+ a b e)) t) x) m)])"),
    ("0", "(observe (normal (* state m) t) x) (+ state g)"),
    ("m", "(let [a (observe (student-t 4 (tanh state) t) y)] $S<a:N> (* u a))"),
    ("m", "(let [z (sample (normal state t))] (observe (normal (+ z $N) $P) y) z)"),
    ("m", "(let [z (sample (normal state t))] (observe (poisson (exp (tanh z))) c) z)"),
    ("m", "(let [z (sample (normal state t))] (when (not (nil? y)) (observe (normal z $P) y)) z)"),
    ("m", "(when (= g 1) $S) (if (> x 0) (observe (normal state t) y) $S) (tanh (+ state $N))"),
    ("m", "(observe (normal state t) (when (< x 1.2) x)) (tanh (+ state $N))"),
    ("m", "(observe (normal state t) x) (tanh (+ state (if (nil? y) m (* y $N))))"),
    ("m", "(observe (normal state t) x) (* 2 y) (tanh (+ state $N))"),
    ("t", "(+ t (* u (observe (poisson state) c)))"),
    ("t", "(+ t (* u (observe (gamma 4 (/ 4 state)) (when (< x 1.2) w))))"),
    ("(sample (flip u))", "(let [z (sample (flip (if state $U u)))] (observe (normal z $P) y) z)"),
    (
        "(flip u)",
        "(let [z (sample state)] (observe (poisson (+ z $P)) c) (get [(flip u) (flip 0.4)] z))",
    ),
    (
        "(sample (flip u))",
        "(let [z (sample (flip (if state $U u))) a (sample (normal z t))]"
        " (when (= g 1) (observe (normal a $P) x)) z)",
    ),
    (
        "[m t]",
        "(let [[a b] state] (observe (normal a $P) y)"
        " [(sample (normal (+ a b) t)) (sample (normal (* u b) $P))])",
    ),
    (
        "[m t]",
        "(let [b (sample (normal (last state) 1)) a (sample (normal (+ (first state) b) t))]"
        " (observe (normal a $P) x) [a b])",
    ),
]
_STEPS = [
    "(append v (tanh $N<a:N,b:N,x:N>))",
    "(append v (+ (* 0.5 a) (* 0.2 (tanh b)) (tanh $N<x:N>)))",
    "(append v (if (= 1 (get $bits i)) (sin (+ a $N<x:N>)) (* 0.5 (tanh $N<a:N,b:N>))))",
    "(let [w (sin (+ a $N<x:N>))] (append v (* w (cos (if (= 1 (get $bits i)) w b)))))",
]


class _Writer:
    def __init__(self, seed, lengths, *tables):
        self.random = random.Random(seed)
        self.rows = self.random.choice(lengths)
        self.templates = {k: [t for table in tables for t in table.get(k, ())] for k in tables[0]}
        self.functions = [_RAYLEIGH]

    def program(self, bindings, body):
        return "\n".join([*self.functions, f"(let [{bindings}] {body})"])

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
            "gaps": lambda: self.column(lambda: choose.choice(["nil", *[self.constant()] * 5])),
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
            kinds = [kind for kind in "NNPTIVD" if kind in self.templates]
            name, bound = choose.choice("pqrs"), choose.choice(kinds)
            value = self.expression(bound, depth - 1, scope)
            body = self.expression(kind, depth, {**scope, name: bound})
            return f"(let [{name} {value}] {body})"
        template = choose.choice(self.templates[kind])
        hidden = {"r", "v", "z"} & set(re.findall(r"\(let \[(\w)", template))
        return self.fill(template, depth - 1, {n: k for n, k in scope.items() if n not in hidden})


def random_model(seed, finite=False, lengths=(3, 5, 13, 19, 37, 70), depth=3):
    """With `finite`, every latent has a few values only."""
    writer = _Writer(seed, lengths, _SHARED, {} if finite else _CONTINUOUS)
    scope = {"c": "T", "k": "I"}
    bindings = "c (sample (flip 0.5)) k (sample (discrete [2 3]))"
    if finite:
        bindings += " m (- (sample (binomial 2 0.4)) 0.7) t (+ k 0.5) u (if c 0.2 0.6)"
    else:
        bindings += " m (sample (normal 0 1)) t (sample (gamma 4 4)) u (sample (beta 3 3))"
    scope |= {"m": "N", "t": "P", "u": "U"}
    return writer.program(bindings, writer.fill("$S $S [$N $V]", depth, scope))


def random_small_model(seed):
    """Two latents are continuous and the rest finite, so that quadrature gives the posterior."""
    writer = _Writer(seed, [3], _SHARED)
    prior, scale = writer.random.choice(_PRIORS), writer.random.choice([0.2, 0.5, 1])
    bindings = f"""c (sample (flip 0.5)) k (sample (discrete [2 3])) m (sample {prior})
                   t (sample (gamma 4 4)) u (sigmoid m)"""
    body = f"$S (observe (normal (+ $N $N) {scale}) $c) [c k m t $N]"
    scope = {"c": "T", "k": "I", "m": "N", "t": "P", "u": "U"}
    return writer.program(bindings, writer.fill(body, 2, scope))


def random_curve(seed):
    """Two latents and a few rows: often near enough to a normal for independence steps."""
    writer = _Writer(seed, [3, 13, 37], _REGRESSIONS)
    for kind, found in writer.templates.items():
        writer.templates[kind] = [t for t in found if not re.search(r"\b(j|w|get|when)\b", t)]
    prior = writer.random.choice(_PRIORS[:-1])
    bindings = f"m (sample {prior}) t (sample (gamma 9 9)) u (sigmoid m)"
    body = "(foreach [x $xs, g $bits, y $xs] (observe (normal (+ $N $N) $P) y)) [m t]"
    return writer.program(bindings, writer.fill(body, 2, {"m": "N", "x": "N", "t": "P", "u": "U"}))


def with_extremes(source, seed):
    """Some of the constants are changed to numbers at the ends of what a double can hold."""
    choose = random.Random(seed)
    constants = list(re.finditer(r"\d\.\d+|(?<=gamma )4|(?<=normal 0 )1|(?<=beta )3", source))
    chosen = {found.start() for found in choose.sample(constants, choose.choice([1, 2, 3]))}
    for found in reversed(constants):
        if found.start() in chosen:
            source = source[: found.start()] + choose.choice(_EXTREMES) + source[found.end() :]
    return source


def _over_rows(seed, lengths, row, depth, loop=_FOREACH, **scope):
    writer = _Writer(seed, lengths, _REGRESSIONS)
    groups = writer.random.choice([2, 3, 7])
    bindings = f"""m (sample (normal 0 1)) t (sample (gamma 4 4)) u (sample (beta 3 3))
                   effects (sample (normal (repeat {groups} m) t))
                   noise (sample (normal (repeat {groups} 0) 1)) path (cumsum noise)
                   shares (sample (dirichlet [3 3]))"""
    js = writer.column(lambda: writer.random.randrange(groups))
    ws = writer.column(lambda: round(writer.random.uniform(0.1, 2.9), writer.random.choice([1, 3])))
    scope |= {"m": "N", "x": "N", "t": "P", "w": "P", "u": "U"}
    bindings += writer.fill(f" xs $xs gs $bits js {js} ws {ws}", 0, {})
    *functions, rows = writer.fill(loop.replace("ROW", row), depth, scope).split("\n\n")
    writer.functions += functions
    return writer.program(bindings, rows)


def random_regression(seed, lengths=(9, 14, 31, 50, 67), depth=3):
    return _over_rows(seed, lengths, "$S $S m", depth)


def random_axes(seed, lengths=(14, 31, 50)):
    """A mixture, a broadcast or a recurrence."""
    if seed % 3 == 0:
        return _over_rows(seed, lengths, f"{random.Random(seed).choice(_MIXTURES)} m", 2)
    if seed % 3 == 1:
        row = "(observe (normal (+ x $N) $P) w) (factor (sum (log-prob $D w))) (observe $D w)"
        return _over_rows(seed, lengths, row, 1 + seed % 2, _BROADCAST)
    row = "(observe (normal (+ a $N) (sqrt v)) x) $S [(tanh (+ m $N)) (+ t (* u v) (tanh $P)) k]"
    return _over_rows(seed, lengths, row, 1 + seed % 2, _SCAN, a="N", v="P")


def random_row_latents(seed, lengths=(11, 14, 31)):
    """A continuous latent in each row: of a vector, or of a recurrence whose last state is used."""
    choose = random.Random(seed).choice
    if seed % 3 == 0:
        last = f"(let [end (loop $n [m 1 0.5] step {_NAMES})] {choose(['m', 'end', _LAST])})"
        loop = _SCAN.partition("(loop")[0] + last
        return _over_rows(seed, lengths, choose(_WALKS), 1, loop, a="N", v="P")
    row = choose(["{}", "{}", "(+ m (* t {}))", "(let [h (+ $N (* $P {}))] $S<h:N> h)"])
    draws = _OWN.format(row.format(f"(sample {choose(_ROW_PRIORS)})"))
    result = choose(["m", "v", "made", "[(sum made) (last v)]"])
    body = f"(let [v {draws} made {choose(_ROW_VALUES)}] {choose(_ROW_USES)} {result})"
    return _over_rows(seed, lengths, body, 1, "ROW")


def random_nests(seed, lengths=(9, 14, 31)):
    """Loops inside loops, and matrices, in which a few cells may be missing."""
    sizes = _Writer(seed, lengths, _REGRESSIONS)  # which begins as that of `_over_rows` does
    rows, groups = sizes.rows, sizes.random.choice([2, 3, 7])
    gaps = sizes.random.choice([0, 0, 0.02])
    cells = [
        ["nil" if sizes.random.random() < gaps else sizes.constant() for _ in range(groups)]
        for _ in range(rows)
    ]
    tables = {"table": cells, "wide": [*map(list, zip(*cells, strict=True))]}
    tables["flat"] = [x for row in cells for x in row]
    data = " ".join(f"{name} {x}".replace("'", "") for name, x in tables.items())
    body = f"(let [{data} x 0.3 g 1 j 0 w 1.5] {_NESTS[seed % len(_NESTS)]} m)"
    return _over_rows(seed, lengths, body, 1, "ROW")


def random_appending(seed, lengths=(11, 14, 31)):
    """A `loop` that appends, and may read its last element; or one with an `if` on data."""
    choose = random.Random(seed).choice
    start, row = _APPENDS[seed % len(_APPENDS)]
    use = choose(["m", "made", "(observe (normal (drop (- (count made) $n) made) t) xs) m"])
    loop = _CHAIN.replace("(loop", "(let [made (loop").replace(") m", f")] {use})")
    return _over_rows(seed, lengths, row, 1, loop.replace("START", start))


def random_several(seed, lengths=(9, 14)):
    """Several latents in each row, or a short recurrence."""
    choose, number = random.Random(seed).choice, seed % (len(_SEVERAL) + len(_PANELS))
    result = choose(["m", "made"])
    if number < len(_SEVERAL):
        row = re.sub(r"\$prior", lambda _: choose(_ROW_PRIORS), _SEVERAL[number])
        return _over_rows(seed, lengths, f"(let [made {_OWN.format(row)}] {result})", 1, "ROW")
    start, step = _PANELS[number - len(_SEVERAL)]
    names = f"{_NAMES} x g j w"
    rows = _OWN.format(f"(loop {choose([2, 6])} {start} step {names})")
    loop = f"(defn step [i state {names}] ROW)\n\n" + choose([f"{rows} m", f"[{rows} m]"])
    return _over_rows(seed, lengths, step, 1, loop)


def random_series(seed, lengths=(11, 14, 31)):
    """A recurrence with missing cells, an `observe` inside an `if` on data, or two latents."""
    start, row = _SERIES[seed % len(_SERIES)]
    counts = [random.Random(seed + row).choice(["nil", 0, 1, 1, 2, 5]) for row in range(67)]
    cells = f"y (get $gaps i) c (get {counts} i)".replace("'", "")
    row = f"(let [{cells}] {row})"
    loop = _CHAIN.replace("START", start).removesuffix(
        " m" * (seed % 3 == 0 and "flip" not in start)
    )
    return _over_rows(seed, lengths, row, 1, loop)


def random_chain(seed, lengths=(14, 31)):
    start, row = _CHAINS[seed % len(_CHAINS)]
    return _over_rows(seed, lengths, row, 1 + seed // 4 % 2, _CHAIN.replace("START", start))


def random_draws(seed):
    """Each number of the result is uniform, and independent of the others."""
    return _over_rows(seed, (2, 5, 14, 31), "(let [d $D] (cdf d (sample d)))", 2)


def _misspelt(text, choose):
    """With two arguments swapped, or one changed to a number, a name or the one beside it."""
    item = r"[\w.-]+|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
    pairs = list(
        re.finditer(rf"(?=(\((?:[-+*/]|max|pow) |(?<!let )\[)({item}) ({item})[])])", text)
    )
    if not pairs:
        return text
    found = choose.choice(pairs)
    a, b, other = found[2], found[3], choose.choice(["0.4", "1", "2", "m", "t", "x", "w"])
    a, b = choose.choice([(b, a), (b, a), (a, a), (b, b), (a, other), (other, b), (other, a)])
    return f"{text[: found.start(2)]}{a} {b}{text[found.end(3) :]}"


def random_twins(seed, lengths=(1, 1, 3, 9, 14)):
    """Statements that differ in one small way, which a compiler might take for one shape."""
    writer = _Writer(seed, [1], _REGRESSIONS)
    choose, scope = writer.random, {"m": "N", "x": "N", "t": "P", "w": "P", "u": "U"}
    first = writer.fill("(- (* $N $P) (/ $N $P))", 1 + seed % 2, scope)
    a, b, c = (f"(tanh (* 0.1 {x}))" for x in (first, *(_misspelt(first, choose) for _ in "bc")))
    mixed = f"(observe (normal (if (= g 1) {a} {b}) t) x)"
    row = choose.choice([mixed, f"(factor {a}) (factor {b}) (factor {c})", f"{mixed} (factor {c})"])
    return _over_rows(seed, lengths, f"{row} m", 0)
