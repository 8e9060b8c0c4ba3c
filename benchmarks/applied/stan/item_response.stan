data {
  int n, n_items;
  array[n, n_items] int correct;
}
parameters {
  real mu_difficulty;
  real<lower=0> sigma_difficulty;
  vector[n_items] difficulty;
  vector<lower=0>[n_items] discrimination;
  vector[n] ability;
}
model {
  mu_difficulty ~ normal(0, 2);
  sigma_difficulty ~ normal(0, 2);
  difficulty ~ normal(mu_difficulty, sigma_difficulty);
  discrimination ~ lognormal(0, 0.4);
  ability ~ std_normal();
  for (j in 1:n_items) correct[:, j] ~ bernoulli_logit(discrimination[j] * (ability - difficulty[j]));
}
