"""The classic models in JAGS, which samples discrete latents: each gives its text and starts.

`dnorm` and `dt` take a precision. A discrete latent starts at the nearer component, so that the
labels cannot swap.
"""

from harness.cases import Data


def schools(d: Data) -> tuple[str, Data]:
    text = """
        mu ~ dnorm(0, 1 / 25)
        tau ~ dt(0, 1 / 25, 1) T(0, )
        for (i in 1:n) {
          eta[i] ~ dnorm(0, 1)
          theta[i] <- mu + tau * eta[i]
          y[i] ~ dnorm(theta[i], 1 / sigma[i]^2)
        }"""
    return text, {}


def kidiq(d: Data) -> tuple[str, Data]:
    text = """
        alpha ~ dnorm(0, 1e-6)
        for (k in 1:3) { beta[k] ~ dnorm(0, 1e-6) }
        sigma ~ dt(0, 1 / 6.25, 1) T(0, )
        for (i in 1:n) {
          kid_score[i] ~ dnorm(alpha + beta[1] * mom_hs[i] + beta[2] * mom_iq[i]
                               + beta[3] * (mom_hs[i] * mom_iq[i]), 1 / sigma^2)
        }"""
    return text, {}


def radon(d: Data) -> tuple[str, Data]:
    text = """
        mu ~ dnorm(0, 0.01)
        beta ~ dnorm(0, 0.01)
        sigma_alpha ~ dnorm(0, 1) T(0, )
        sigma_y ~ dnorm(0, 1) T(0, )
        for (j in 1:n_counties) {
          eta[j] ~ dnorm(0, 1)
          alpha[j] <- mu + sigma_alpha * eta[j]
        }
        for (i in 1:n) {
          log_radon[i] ~ dnorm(alpha[county[i] + 1] + beta * floor_measure[i], 1 / sigma_y^2)
        }"""
    return text, {}


def wells(d: Data) -> tuple[str, Data]:
    text = """
        alpha ~ dnorm(0, 0.01)
        for (k in 1:3) { beta[k] ~ dnorm(0, 0.01) }
        for (i in 1:n) {
          logit(p[i]) <- alpha + beta[1] * (dist[i] / 100) + beta[2] * arsenic[i]
                         + beta[3] * (educ[i] / 4)
          switched[i] ~ dbern(p[i])
        }"""
    return text, {}


def garch(d: Data) -> tuple[str, Data]:
    text = """
        mu ~ dnorm(0, 1e-4)
        alpha0 ~ dnorm(0, 1e-4) T(0, )
        alpha1 ~ dbeta(1, 2)
        share ~ dunif(0, 1)
        beta1 <- (1 - alpha1) * share
        v[1] <- sigma1^2
        for (t in 2:n) { v[t] <- alpha0 + alpha1 * (y[t - 1] - mu)^2 + beta1 * v[t - 1] }
        for (t in 1:n) { y[t] ~ dnorm(mu, 1 / v[t]) }"""
    return text, {}


def mixture(d: Data) -> tuple[str, Data]:
    text = """
        mu[1] ~ dnorm(-3, 1)
        mu[2] ~ dnorm(3, 1)
        for (k in 1:2) {
          sigma[k] ~ dnorm(0, 1 / 4) T(0, )
          precision[k] <- 1 / sigma[k]^2
        }
        w ~ dbeta(5, 5)
        for (i in 1:n) {
          first[i] ~ dbern(w)
          y[i] ~ dnorm(mu[2 - first[i]], precision[2 - first[i]])
        }"""
    return text, {"first": (d["y"] < 0).astype(int)}


def hmm(d: Data) -> tuple[str, Data]:
    text = """
        mu[1] ~ dnorm(3, 1)
        mu[2] ~ dnorm(10, 1)
        for (k in 1:2) { move[k, 1:2] ~ ddirch(c(1, 1)) }
        stay <- c(move[1, 1], move[2, 2])
        z[1] ~ dcat(c(1, 1))
        for (t in 2:n) { z[t] ~ dcat(move[z[t - 1], 1:2]) }
        for (t in 1:n) { y[t] ~ dnorm(mu[z[t]], 1) }"""
    return text, {"z": 1 + (d["y"] > 6.5)}


def pumps(d: Data) -> tuple[str, Data]:
    text = """
        alpha ~ dexp(1)
        beta ~ dgamma(0.1, 1)
        for (i in 1:n) {
          theta[i] ~ dgamma(alpha, beta)
          x[i] ~ dpois(theta[i] * t[i])
        }"""
    return text, {}
