data {
  int n;
  vector[n] x_measured, x_error, y;
}
transformed data {
  real centre = mean(x_measured);
}
parameters {
  real<offset=centre> mu_x;
  real<offset=mean(y)> level;
  real beta;
  real<lower=0> sigma_x, sigma;
}
transformed parameters {
  real alpha = level - beta * centre;
}
model {
  // The true predictor is normal given its reading, and is integrated out.
  vector[n] reading_variance = square(sigma_x) + square(x_error);
  vector[n] reliability = square(sigma_x) ./ reading_variance;
  mu_x ~ normal(0, 50);
  sigma_x ~ normal(0, 10);
  target += normal_lpdf(alpha | 0, 50);
  beta ~ normal(0, 5);
  sigma ~ normal(0, 5);
  x_measured ~ normal(mu_x, sqrt(reading_variance));
  y ~ normal(alpha + beta * (mu_x + reliability .* (x_measured - mu_x)),
             sqrt(square(sigma) + square(beta) * reliability .* square(x_error)));
}
