"""LLVM IR for the draws that are not plain calls of one of NumPy's samplers."""

# NumPy's samplers of counts take and give integers, and the binomial wants room for its set-up.
SAMPLERS = {
    "@gamma_if_rejected": """
define internal double @gamma_if_rejected(ptr %rng, double %tried, double %shape) {
  %accepted = fcmp ogt double %tried, 0.0
  br i1 %accepted, label %keep, label %again
keep:
  ret double %tried
again:
  %draw = call double @random_standard_gamma(ptr %rng, double %shape)
  ret double %draw
}""",
    "@draw_poisson": """
declare i64 @random_poisson(ptr, double)
define internal double @draw_poisson(ptr %rng, double %rate) {
  %count = call i64 @random_poisson(ptr %rng, double %rate)
  %number = sitofp i64 %count to double
  ret double %number
}""",
    "@draw_binomial": """
declare i64 @random_binomial(ptr, double, i64, ptr)
define internal double @draw_binomial(ptr %rng, double %n, double %p) {
  %setup = alloca [32 x i64]
  store i64 0, ptr %setup
  %trials = fptosi double %n to i64
  %count = call i64 @random_binomial(ptr %rng, double %p, i64 %trials, ptr %setup)
  %number = sitofp i64 %count to double
  ret double %number
}""",
}
