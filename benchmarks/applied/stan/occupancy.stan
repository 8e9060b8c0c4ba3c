data {
  int n, n_visits;
  vector[n] forest;
  matrix[n, n_visits] wind, seen;
}
transformed data {
  vector[n] sightings = seen * ones_vector(n_visits);
}
parameters {
  vector[2] alpha, beta;
}
transformed parameters {
  vector[n] present, absent;
  {
    vector[n] suitability = beta[1] + beta[2] * forest;
    matrix[n, n_visits] detection = alpha[1] + alpha[2] * wind;
    absent = log1m_inv_logit(suitability);
    present = absent + suitability
              + (seen .* detection - log1p_exp(detection)) * ones_vector(n_visits);
  }
}
model {
  alpha ~ normal(0, 2.5);
  beta ~ normal(0, 2.5);
  for (i in 1:n) target += sightings[i] > 0 ? present[i] : log_sum_exp(present[i], absent[i]);
}
generated quantities {
  int n_occupied = 0;
  for (i in 1:n) n_occupied += sightings[i] > 0 || bernoulli_logit_rng(present[i] - absent[i]);
}
