data {
  int n;
  vector[n] dose, response;
}
parameters {
  real<multiplier=10> e0;
  real<offset=max(response) - min(response), multiplier=10> emax;
  real<lower=0> ed50, hill, sigma;
}
model {
  vector[n] share;
  for (i in 1:n) share[i] = dose[i] > 0 ? inv_logit(hill * log(dose[i] / ed50)) : 0;
  e0 ~ normal(0, 50);
  emax ~ normal(0, 100);
  ed50 ~ lognormal(log(50), 1);
  hill ~ lognormal(0, 0.5);
  sigma ~ normal(0, 20);
  response ~ normal(e0 + emax * share, sigma);
}
