data {
  int n;
  matrix[n, 2] x;
  vector[n] days, died;
}
transformed data {
  row_vector[2] centre = rep_row_vector(1.0 / n, n) * x;
  matrix[n, 2] centred = x - rep_matrix(centre, n);
  vector[n] log_days = log(days);
}
parameters {
  real<lower=0> shape;
  real<offset=mean(log_days)> level;
  vector<multiplier=[0.1, 1]'>[2] beta;
}
transformed parameters {
  real alpha = level - centre * beta;
}
model {
  vector[n] log_cumulative_hazard = shape * (log_days - level - centred * beta);
  shape ~ gamma(2, 1);
  target += normal_lpdf(alpha | 0, 10);
  beta ~ std_normal();
  target += dot_product(died, log(shape) + log_cumulative_hazard) - sum(exp(log_cumulative_hazard));
}
