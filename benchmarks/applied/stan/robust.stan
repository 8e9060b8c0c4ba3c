data {
  int n;
  matrix[n, 2] x;
  vector[n] y;
}
transformed data {
  row_vector[2] centre = rep_row_vector(1.0 / n, n) * x;
  matrix[n, 2] centred = x - rep_matrix(centre, n);
}
parameters {
  real<offset=mean(y)> level;
  vector[2] beta;
  real<lower=0> sigma, nu;
}
transformed parameters {
  real alpha = level - centre * beta;
}
model {
  target += normal_lpdf(alpha | 0, 100);
  beta ~ normal(0, 10);
  sigma ~ cauchy(0, 5);
  nu ~ gamma(2, 0.1);
  y ~ student_t(nu, level + centred * beta, sigma);
}
