data {
  int n, n_curves;
  array[n] real x;
  array[n_curves] vector[n] y;
}
parameters {
  real<lower=0> lengthscale, amplitude, sigma;
}
model {
  matrix[n, n] covariance = add_diag(gp_exp_quad_cov(x, amplitude, lengthscale), square(sigma));
  lengthscale ~ inv_gamma(5, 5);
  amplitude ~ normal(0, 2);
  sigma ~ std_normal();
  y ~ multi_normal_cholesky(zeros_vector(n), cholesky_decompose(covariance));
}
