data {
  int n, p;
  matrix[n, p] x;
  vector[n] y;
}
transformed data {
  // The coefficients, intercept first, are normal given their scales, and are integrated out.
  matrix[n, p + 1] design = append_col(ones_vector(n), x);
  matrix[p + 1, p + 1] gram = crossprod(design);
  vector[p + 1] moment = design' * y;
}
parameters {
  real<lower=0> sigma, tau;
  vector<lower=0>[p] lambda;
}
model {
  vector[p + 1] scales = append_row(5, tau * lambda) / sigma;
  matrix[p + 1, p + 1] root = cholesky_decompose(add_diag(quad_form_diag(gram, scales), 1));
  vector[p + 1] explained = mdivide_left_tri_low(root, scales .* moment);
  sigma ~ normal(0, 2);
  tau ~ cauchy(0, 0.1);
  lambda ~ cauchy(0, 1);
  target += -n * log(sigma) - sum(log(diagonal(root)))
            - 0.5 * (dot_self(y) - dot_self(explained)) / square(sigma);
}
generated quantities {
  real log_tau = log(tau);
  real alpha;
  vector[p] beta;
  {
    vector[p + 1] scales = append_row(5, tau * lambda) / sigma;
    matrix[p + 1, p + 1] covariance = inverse_spd(add_diag(quad_form_diag(gram, scales), 1));
    vector[p + 1] coefficients = scales .* multi_normal_rng(covariance * (scales .* moment),
                                                            square(sigma) * covariance);
    alpha = coefficients[1];
    beta = coefficients[2:];
  }
}
