data {
  int n;
  vector[n] y;
}
parameters {
  real mu;
  real<lower=0, upper=1> phi;
  real<lower=0> sigma;
  // The first state is centred, as its stationary spread has no bound when phi nears 1.
  real first;
  vector[n - 1] shock;
}
model {
  vector[n] h = append_row(first - mu, sigma * shock);
  for (t in 2:n) h[t] += phi * h[t - 1];
  mu ~ normal(0, 5);
  phi ~ beta(20, 1.5);
  sigma ~ std_normal();
  first ~ normal(mu, sigma / sqrt(1 - square(phi)));
  shock ~ std_normal();
  y ~ normal(0, exp((mu + h) / 2));
}
