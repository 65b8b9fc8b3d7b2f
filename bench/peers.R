# The R peers. Usage: Rscript peers.R FUNCTION FOLDER
# Reads arrays of doubles from FOLDER, and writes the least time in seconds, then the answer, to FOLDER/result.

arguments <- commandArgs(trailingOnly = TRUE)
input <- function(name) {
  path <- file.path(arguments[2], name)
  readBin(path, "double", file.size(path) / 8)
}
need <- function(package) {
  if (!suppressMessages(require(package, character.only = TRUE, quietly = TRUE))) quit(status = 3)
}

peers <- list(
  pbivnorm = function() {
    need("pbivnorm")
    h <- -input("h"); k <- -input("k"); rho <- input("rho")
    function() pbivnorm(h, k, rho)
  },
  metafor_fixed = function() {
    need("metafor")
    value <- input("value"); error <- input("error")
    function() leave1out(rma(value, sei = error, method = "EE"))$estimate
  },
  metafor_mandel_paule = function() {
    need("metafor")
    fit <- rma(input("value"), sei = input("error"), method = "PM", control = list(tol = 1e-10, tau2.max = 1e4))
    function() leave1out(fit)$estimate
  },
  survreg = function() {
    need("survival")
    # Dividing by the errors turns the weighted model into one of constant scale.
    error <- input("error"); value <- input("value"); group <- input("group")
    exact <- !is.na(value)
    y <- ifelse(exact, value, input("lower")) / error
    X <- outer(group, unique(group), "==") / error
    consensus <- function(rows) {
      fit <- survreg(Surv(y[rows], exact[rows]) ~ 0 + X[rows, , drop = FALSE], dist = "gaussian")
      weighted.mean(coef(fit), 1 / diag(vcov(fit))[seq_len(ncol(X))])
    }
    function() consensus(seq_along(y)) - sapply(seq_along(y), function(i) consensus(-i))
  },
  lm_influence = function() {
    y <- input("y"); weight <- 1 / input("variance"); total <- input("total")
    X <- matrix(input("X"), nrow = length(y))
    function() drop(lm.influence(lm(y ~ 0 + X, weights = weight))$coefficients %*% total)
  }
)

work <- peers[[arguments[1]]]()
answer <- work()
best <- Inf
stop_at <- Sys.time() + 1.5
while (Sys.time() < stop_at) {
  start <- Sys.time()
  work()
  best <- min(best, as.numeric(Sys.time() - start, units = "secs"))
}
writeBin(c(best, as.numeric(answer)), file.path(arguments[2], "result"))
