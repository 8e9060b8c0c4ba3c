data {
  int n;
  vector[n] y;
}
transformed data {
  vector[n] years_before = linspaced_vector(n, 0, n - 1);
  vector[n] count_before = cumulative_sum(y) - y;
}
parameters {
  real<lower=0> early, late;
}
transformed parameters {
  vector[n] log_weight = count_before * log(early) - years_before * early
                         + (sum(y) - count_before) * log(late) - (n - years_before) * late;
}
model {
  early ~ exponential(0.5);
  late ~ exponential(0.5);
  target += log_sum_exp(log_weight);
}
generated quantities {
  int change = categorical_logit_rng(log_weight) - 1;
}
