data {
  int n;
  vector[n] living_area, total_area, rooms, year, price;
}
transformed data {
  matrix[n, 5] x = append_col(rep_vector(1, n), [living_area', total_area', rooms', year']');
  matrix[n, 5] q = qr_thin_Q(x);
  matrix[5, 5] r_inverse = inverse(qr_thin_R(x));
  vector[5] least_squares = q' * price;
  real spread = sd(price - q * least_squares);
}
parameters {
  vector[5] z;
  real<offset=log(spread)> log_sigma;
}
transformed parameters {
  vector[5] coefficients = r_inverse * (least_squares + spread * z);
  real alpha = coefficients[1];
  vector[4] beta = coefficients[2:5];
  real sigma = exp(log_sigma);
}
model {
  target += normal_lpdf(alpha | 0, 1e7) + normal_lpdf(beta | 0, 1e5);
  target += normal_lpdf(sigma | 0, 1e5) + log_sigma;
  price ~ normal(x * coefficients, sigma);
}
