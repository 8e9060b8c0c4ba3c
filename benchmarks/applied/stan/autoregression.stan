data {
  int n, p;
  vector[n] y;
}
transformed data {
  real centre = mean(y);
  matrix[n - p, p] lags;
  for (k in 1:p) lags[:, k] = y[p + 1 - k:n - k] - centre;
}
parameters {
  real<offset=centre> level;
  vector[p] phi;
  real<lower=0> sigma;
}
transformed parameters {
  real alpha = level - centre * sum(phi);
}
model {
  target += normal_lpdf(alpha | 0, 10);
  phi ~ std_normal();
  sigma ~ cauchy(0, 2.5);
  y[p + 1:n] ~ normal_id_glm(lags, level, phi, sigma);
}
