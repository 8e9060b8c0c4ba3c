data {
  int n, n_seasons;
  array[n, n_seasons] int seen;
}
transformed data {
  // Entry t + 1 counts the animals that were last seen in season t, where 0 is their release.
  vector[n_seasons + 1] last_seen = zeros_vector(n_seasons + 1);
  vector[n_seasons] known_alive = zeros_vector(n_seasons);
  real sightings = 0;
  for (i in 1:n) {
    int last = 0;
    for (t in 1:n_seasons) if (seen[i, t]) last = t;
    last_seen[last + 1] += 1;
    for (t in 1:last) known_alive[t] += 1;
    sightings += sum(seen[i]);
  }
}
parameters {
  vector<lower=0, upper=1>[n_seasons] phi;
  real<lower=0, upper=1> p;
}
model {
  vector[n_seasons + 1] never_again = ones_vector(n_seasons + 1);
  for (back in 1:n_seasons) {
    int t = n_seasons + 1 - back;
    never_again[t] = 1 - phi[t] + phi[t] * (1 - p) * never_again[t + 1];
  }
  target += dot_product(known_alive, log(phi)) + dot_product(last_seen, log(never_again));
  target += sightings * log(p) + (sum(known_alive) - sightings) * log1m(p);
}
