data {
  int n, n_visits;
  vector[n] forest;
  array[n, n_visits] int counts;
}
transformed data {
  // Each abundance is summed over this many values, from the largest count at its site up.
  int width = 50;
  array[n] vector[width] abundance, log_ways;
  real counted = 0;
  for (i in 1:n) {
    abundance[i] = max(counts[i]) + linspaced_vector(width, 0, width - 1);
    log_ways[i] = -lgamma(abundance[i] + 1);
    for (y in counts[i]) log_ways[i] += lgamma(abundance[i] + 1) - lgamma(abundance[i] - y + 1);
    counted += sum(counts[i]);
  }
}
parameters {
  vector[2] beta;
  real<lower=0, upper=1> p;
}
transformed parameters {
  vector[n] log_never_counted = beta[1] + beta[2] * forest + n_visits * log1m(p);
}
model {
  beta ~ normal(0, 2);
  p ~ beta(2, 2);
  target += counted * logit(p) - sum(exp(beta[1] + beta[2] * forest));
  for (i in 1:n) target += log_sum_exp(log_ways[i] + log_never_counted[i] * abundance[i]);
}
generated quantities {
  real total = 0;
  for (i in 1:n) {
    total += abundance[i, categorical_logit_rng(log_ways[i] + log_never_counted[i] * abundance[i])];
  }
}
