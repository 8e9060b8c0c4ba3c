data {
  int n, n_subjects;
  array[n] int subject;
  vector[n] day, reaction;
}
transformed data {
  array[n] int who;
  for (i in 1:n) who[i] = subject[i] + 1;
}
parameters {
  vector<offset=[250, 0]', multiplier=10>[2] mu;
  vector<lower=0>[2] tau;
  real<lower=-1, upper=1> rho;
  real<lower=0> sigma;
  vector[n_subjects] z0, z1;
}
model {
  vector[n_subjects] intercept = mu[1] + tau[1] * z0;
  vector[n_subjects] slope = mu[2] + tau[2] * (rho * z0 + sqrt(1 - square(rho)) * z1);
  mu ~ normal([250, 0], [100, 50]);
  tau ~ normal(0, [50, 20]);
  sigma ~ normal(0, 50);
  z0 ~ std_normal();
  z1 ~ std_normal();
  reaction ~ normal(intercept[who] + slope[who] .* day, sigma);
}
