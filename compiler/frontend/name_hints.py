"""Hints for unknown names: what Stan, PyMC, NumPyro, JAGS, SciPy, R, WebPPL and Anglican call the
built-ins.
"""

import re

from foppl.compiler.frontend.builtins import BUILTINS
from foppl.grammar.desugar import SPECIAL_FORMS
from foppl.grammar.errors import nearest, normalised_name

# Where the same family takes other parameters elsewhere.
CONVENTIONS = {
    "normal": "JAGS and BUGS take the precision, 1/sd²",
    "log-normal": "JAGS takes the precision, 1/sigma²; SciPy takes s = sigma and scale = exp(mu)",
    "student-t": "(student-t df) has loc 0 and scale 1; JAGS takes loc, 1/scale² and then df",
    "laplace": "JAGS takes the rate, 1/scale",
    "logistic": "JAGS takes the rate, 1/scale",
    "exponential": "SciPy and NumPy take the scale, 1/rate",
    "gamma": "SciPy, NumPy and WebPPL take the scale, 1/rate",
    "weibull": "NumPyro takes the scale first; JAGS takes the shape and scale^-shape",
    "uniform": "SciPy takes lo and the width",
    "binomial": "JAGS and WebPPL take p first",
    "multinomial": "JAGS and WebPPL take the probabilities first",
    "geometric": "it counts failures, as R does; SciPy and PyMC count trials, which is one more",
    "negative-binomial": "it counts the failures before success r, as R and SciPy do; JAGS takes p"
    " first; Stan's (alpha, beta) is r = alpha and p = beta/(1 + beta); PyMC's (mu, alpha) is"
    " r = alpha and p = alpha/(alpha + mu)",
    "discrete": "it counts from 0, where Stan, JAGS and R count from 1",
    "uniform-discrete": "hi is left out, where Stan, PyMC and NumPyro include it",
    "mvn": "JAGS takes the precision matrix, the inverse of the covariance",
    "gamma-poisson": "NumPyro's GammaPoisson takes the shape and a rate, shape/mean",
    "ordered-logistic": "it counts from 0, where Stan counts from 1",
    "wishart": "JAGS takes the inverse of the scale, and takes it first",
    "skew-normal": "SciPy takes the skew first",
    "pareto": "PyMC and JAGS take the shape first",
}
CONVENTIONS |= {
    "categorical": CONVENTIONS["discrete"],
    "uniform-continuous": CONVENTIONS["uniform"],
}

# In the tables, a key is a built-in's name or a form to write. Case and separators do not count.
# R and JAGS put d, r, p or q before these.
_R_STEMS = {
    "normal": "norm",
    "log-normal": "lnorm",
    "student-t": "t",
    "cauchy": "cauchy",
    "laplace": "dexp laplace",
    "logistic": "logis",
    "exponential": "exp",
    "gamma": "gamma",
    "inverse-gamma": "invgamma",
    "chi-squared": "chisq chisqr",
    "weibull": "weib weibull",
    "beta": "beta",
    "uniform": "unif",
    "flat": "flat",
    "bernoulli": "bern",
    "binomial": "bin binom",
    "poisson": "pois",
    "geometric": "geom",
    "negative-binomial": "nbinom negbin",
    "discrete": "cat",
    "dirichlet": "dirch dirich dirichlet",
    "multinomial": "multi multinom",
    "mvn": "mnorm mvnorm",
    "pareto": "par pareto",
    "beta-binomial": "betabin",
    "wishart": "wish wishart",
    "multivariate-t": "mt mvt",
}
_FAMILIES = {
    "normal": "gaussian gauss norm",
    "(normal 0 1)": "std_normal standard_normal randn",
    "(normal means sds)": "DiagCovGaussian TensorGaussian",
    "(truncated (normal mean sd) lo hi)": "TruncatedNormal truncnorm",
    "(truncated (cauchy loc scale) lo hi)": "TruncatedCauchy",
    "half-normal": "halfnorm",
    "half-student-t": "half-t",
    "log-normal": "lognorm",
    "student-t": "t student students-t",
    "laplace": "double_exponential",
    "exponential": "expon",
    "inverse-gamma": "inv_gamma",
    "chi-squared": "chi_square chi2 chisq",
    "(inverse-gamma (/ df 2) 0.5)": "inv_chi_square",
    "weibull": "weibull_min",
    "uniform": "unif rand ContinuousUniform",
    "flat": "ImproperUniform",
    "dirac": "Delta DiracDelta",
    "bernoulli": "bern coin BernoulliProbs",
    "(bernoulli (sigmoid log-odds))": "bernoulli_logit BernoulliLogits",
    "binomial": "binom BinomialProbs",
    "(binomial n (sigmoid log-odds))": "binomial_logit BinomialLogits",
    "(poisson (exp log-rate))": "poisson_log",
    "geometric": "geom",
    "negative-binomial": "neg_binomial nbinom negbin",
    "gamma-poisson": "neg_binomial_2 NegativeBinomial2",
    "discrete": "CategoricalProbs choice",
    "(discrete (softmax logits))": "categorical_logit CategoricalLogits",
    "uniform-discrete": "DiscreteUniform discrete_range randint RandomInteger rand-int",
    "mvn": "multi_normal MvNormal MultivariateNormal MultivariateGaussian mvrnorm",
    "mvn-cholesky": "multi_normal_cholesky",
    "lkj-cholesky": "lkj lkj_corr lkj_corr_cholesky LKJCholeskyCov",
    "truncated": "truncate TruncatedDistribution",
    "zero-sum-normal": "sum_to_zero_vector",
    "icar": "car.normal icar_normal",
    "skew-normal": "skewnorm",
    "gumbel": "gumbel_r",
    "beta-binomial": "betabinom",
    "multivariate-t": "multi_student_t MvStudentT MultivariateStudentT",
    "mixture": "MixtureSameFamily MixtureGeneral NormalMixture ZeroInflatedPoisson",
}
_FUNCTIONS = {
    "sample": "draw sample*",
    "observe": "observe* obs",
    "(observe (dirac test) true)": "condition constrain",
    "factor": "Potential target increment_log_prob",
    "let": "let* Deterministic",
    "(def name value)": "define set! setq const",
    "(defn name [x] body)": "defun defm function",
    "foreach": "plate mapData doseq dotimes each lapply sapply",
    "loop": "scan fold while",
    "do": "begin progn",
    "cond": "case switch elif",
    "and": "&&",
    "or": "||",
    "not": "!",
    "where": "ifelse",
    "=": "equals eq",
    "pow": "** power expt",
    "mod": "% %%",
    "log": "ln",
    "(/ (log x) (log 2))": "log2",
    "(* x x)": "square sqr",
    "(pow (sd vector) 2)": "var variance",
    "abs": "fabs",
    "ceil": "ceiling",
    "signum": "sign",
    "sigmoid": "inv_logit ilogit expit",
    "softplus": "log1p_exp",
    "lgamma": "gammaln loggam log-gamma-fn",
    "(cdf (normal 0 1) x)": "Phi ndtr",
    "log-prob": "logp logpdf logpmf lpdf score",
    "count": "len length size num_elements nrow",
    "mean": "average avg",
    "sd": "std stdev",
    "prod": "product",
    "quantile": "percentile",
    "sort": "sorted sort_asc",
    "b-spline": "bs",
    "cumsum": "cumulative_sum",
    "dot": "dot_product inprod",
    "mat-mul": "mmul %*%",
    "mat-transpose": "transpose",
    "mat-cholesky": "chol cholesky cholesky_decompose",
    "mat-solve": "solve",
    "mat-diag": "diag diag_matrix",
    "vector": "c list array",
    "hash-map": "dict",
    "range": "arange seq",
    "repeat": "rep rep_vector",
    "nil?": "is.na isnan is.null",
}
_VALUES = {"true": "true", "false": "false", "nil": "nil none null na", "##Inf": "inf infinity"}

# Families that may not be built in. Only those of one continuous number can be a `defdist`.
_CONTINUOUS = """rayleigh frechet triangular kumaraswamy wald
    inverse-gaussian invgauss logit-normal ex-gaussian exp-mod-normal log-logistic gompertz
    asymmetric-laplace genextreme genpareto lomax nakagami rice levy moyal"""
_OTHERS = """ordered-probit hypergeometric hypergeom skellam zipf dirichlet-multinomial
    inverse-wishart inv-wishart matrix-normal"""


def _by_name(table: dict[str, str]) -> dict[str, str]:
    return {name: ours for ours, names in table.items() for name in names.split()}


def usage(name: str) -> str | None:
    found = SPECIAL_FORMS.get(name) or BUILTINS.get(name)
    return found.usage if found else None


def function_hint(name: str, *, or_near: bool = False) -> str | None:
    """What to write for a function or family that another system calls so."""
    own = (*_CONTINUOUS.split(), *_OTHERS.split(), *BUILTINS, *SPECIAL_FORMS)
    stems = _by_name(_R_STEMS)
    known = _by_name(_FAMILIES) | _by_name(_FUNCTIONS) | {ours: ours for ours in own}
    known = {normalised_name(theirs): ours for theirs, ours in known.items()}
    if name == "help":
        return "at the prompt, type `help normal` with no brackets"
    if name in ("defquery", "query", "doquery", "model", "return"):
        return "leave it out: the file is the model, and its last expression is the result"
    if normalised_name(name) in known:
        return _format_hint(known[normalised_name(name)])
    # As in scipy.stats.norm.logpdf, Math/exp and normal_lpdf.
    bare, suffix = re.findall(r"(?s)(.*?)(?:[._](l?p[dm]f|logp[dm]f|rng|rvs|cdf))?$", name)[0]
    bare = normalised_name(re.split(r"[./](?=\w)", bare)[-1])
    if bare in known:
        return _format_hint(known[bare], suffix)
    if bare[1:] in stems and bare[0] in "drpq":
        return _format_hint(
            stems[bare[1:]], {"r": "rng", "p": "cdf", "q": "quantile"}.get(bare[0], "")
        )
    near = nearest(bare, known) if or_near and len(bare) > 5 else None
    return _format_hint(known[near]) if near else None


def value_hint(name: str) -> str | None:
    """What to write for a constant or a piece of syntax from another language."""
    if name in ("//", "/*", "--"):
        return "a comment starts with `;`"
    if name in ("else", "then"):
        return "write (if test a b), with no other words"
    if name in ("def", "defn", "defdist"):
        return f"put brackets around the definition: ({name} name …)"
    if name == "return":
        return "leave it out: the last expression is the result"
    ours = _by_name(_VALUES).get(name.casefold())
    return f"write {ours}" if ours else None


def _format_hint(ours: str, use: str = "") -> str | None:
    """`ours` is a built-in's name or a form. `use` is a suffix such as `lpdf`, `rng` or `cdf`."""
    form = ours if ours.startswith("(") else usage(ours)
    if not form:
        remedy = (
            f"define it with (defdist {ours} [parameter …] x :support [lo hi] :log-prob e)"
            if ours in _CONTINUOUS.split()
            else "for data, add its log density with (factor e)"
        )
        return f"`{ours}` is not built in; {remedy}"
    if use == "quantile":
        return f"the quantile function of {form} is not built in"
    if use in ("rng", "rvs"):
        form = f"(sample {form})"
    elif use:
        form = f"({'cdf' if use == 'cdf' else 'log-prob'} {form} x)"
    return "; ".join(filter(None, [f"write {form}", CONVENTIONS.get(ours)]))
