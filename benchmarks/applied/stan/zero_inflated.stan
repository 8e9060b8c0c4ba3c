data {
  int n;
  matrix[n, 2] x;
  array[n] int y;
}
transformed data {
  row_vector[2] centre = rep_row_vector(1.0 / n, n) * x;
  matrix[n, 2] centred = x - rep_matrix(centre, n);
}
parameters {
  real<lower=0, upper=1> p_idle;
  real level;
  vector[2] beta;
}
transformed parameters {
  real alpha = level - centre * beta;
}
model {
  vector[n] log_rate = level + centred * beta;
  vector[n] fished = log1m(p_idle) + to_vector(y) .* log_rate - exp(log_rate);
  real idle = log(p_idle);
  target += normal_lpdf(alpha | 0, 5);
  beta ~ normal(0, 2);
  for (i in 1:n) target += y[i] == 0 ? log_sum_exp(idle, fished[i]) : fished[i];
}
