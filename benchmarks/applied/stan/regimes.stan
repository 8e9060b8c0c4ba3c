data {
  int n;
  vector[n] y;
}
transformed data {
  vector[3] guess = [0, 5, 10]';
}
parameters {
  // Starting near the priors' means keeps the chains out of the negligible relabelled modes.
  vector<offset=guess, multiplier=0.2>[3] mu;
  vector<multiplier=0.2>[3] log_sigma;
  array[3] simplex[3] moves;
}
transformed parameters {
  vector[3] sigma = exp(log_sigma);
}
model {
  matrix[3, n] log_density;
  matrix[3, 3] transition;
  for (k in 1:3) {
    log_density[k] = -log_sigma[k] - 0.5 * square((y' - mu[k]) / sigma[k]);
    transition[k] = moves[k]';
  }
  mu ~ normal(guess, 1);
  log_sigma ~ normal(0, 0.5);
  target += hmm_marginal(log_density, transition, rep_vector(1.0 / 3, 3));
}
generated quantities {
  vector[3] stay = [moves[1, 1], moves[2, 2], moves[3, 3]]';
}
