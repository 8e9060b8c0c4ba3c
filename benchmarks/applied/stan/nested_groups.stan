data {
  int n, n_schools, n_classes;
  array[n_classes] int school;
  array[n] int classroom;
  vector[n] hours, score;
}
transformed data {
  array[n_classes] int school_of;
  array[n] int class_of;
  for (c in 1:n_classes) school_of[c] = school[c] + 1;
  for (i in 1:n) class_of[i] = classroom[i] + 1;
  real centre = mean(hours);
}
parameters {
  real<offset=mean(score)> level;
  real beta;
  real<lower=0> sigma_school, sigma_class, sigma_y;
  vector[n_schools] z_school;
  vector[n_classes] z_class;
}
transformed parameters {
  real mu = level - beta * centre;
  vector[n_schools] school_mean = mu + sigma_school * z_school;
}
model {
  vector[n_classes] class_mean = school_mean[school_of] + sigma_class * z_class;
  target += normal_lpdf(mu | 50, 25);
  beta ~ normal(0, 5);
  sigma_school ~ normal(0, 10);
  sigma_class ~ normal(0, 10);
  sigma_y ~ normal(0, 20);
  z_school ~ std_normal();
  z_class ~ std_normal();
  score ~ normal(class_mean[class_of] + beta * hours, sigma_y);
}
