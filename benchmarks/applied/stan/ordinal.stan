data {
  int n;
  matrix[n, 3] x;
  array[n] int y;
}
transformed data {
  row_vector[3] centre = rep_row_vector(1.0 / n, n) * x;
  matrix[n, 3] centred = x - rep_matrix(centre, n);
  array[n] int rating;
  for (i in 1:n) rating[i] = y[i] + 1;
}
parameters {
  vector<multiplier=[0.1, 1, 1]'>[3] beta;
  ordered[3] centred_cuts;
}
transformed parameters {
  vector[3] cuts = centred_cuts + centre * beta;
}
model {
  beta ~ normal(0, 2);
  target += normal_lpdf(cuts[1] | 0, 5) + normal_lpdf(cuts[2:3] - cuts[1:2] | 0, 3);
  rating ~ ordered_logistic_glm(centred, beta, centred_cuts);
}
