data {
  int n;
  array[n] int trials, y;
}
parameters {
  real<lower=0, upper=1> phi;
  real<lower=0> kappa;
}
model {
  kappa ~ gamma(2, 0.05);
  y ~ beta_binomial(trials, phi * kappa, (1 - phi) * kappa);
}
generated quantities {
  vector[5] first_rates;
  for (i in 1:5) first_rates[i] = beta_rng(phi * kappa + y[i], (1 - phi) * kappa + trials[i] - y[i]);
}
