# Writes policies.csv, and summaries.tsv: its coefficient tables by R's glm, with sandwich, statmod and MASS.
# Run it in this folder.
set.seed(21)
n <- 150
d <- data.frame(age = sample(18:80, n, TRUE), power = round(rlnorm(n, 4, 0.4), 1),
                area = sample(c("coast", "hill", "town"), n, TRUE, c(1, 1, 2)),
                fuel = sample(c("diesel", "petrol"), n, TRUE, c(1, 2)),
                agent = sample(letters[1:12], n, TRUE), years = round(runif(n, 0.2, 2), 2),
                copies = sample(1:4, n, TRUE))
d$born <- 2025 - d$age
margin <- 0.8 - d$age / 60 + d$power / 150 + (d$area == "hill") / 2 + rnorm(12, 0, 0.3)[factor(d$agent)]
d$claims <- rnbinom(n, 2, mu = exp(margin) * d$years)
d$amount <- round(rgamma(n, 3, 3 / exp(margin)), 3)
d$cost <- d$amount * (d$claims > 0)
d$lapsed <- rbinom(n, 1, plogis(margin - 0.5))
d$share <- rbinom(n, d$copies, plogis(margin)) / d$copies
write.csv(d, "policies.csv", row.names = FALSE, quote = FALSE)

d <- read.csv("policies.csv")
d$area <- relevel(factor(d$area), "coast")
d$fuel <- relevel(factor(d$fuel), "petrol")
cases <- list(
  list("amount", "squared", gaussian(), FALSE), list("lapsed", "logistic", binomial(), FALSE),
  list("share", "binomial", binomial(), FALSE), list("claims", "poisson", poisson(), TRUE),
  list("amount", "gamma", Gamma("log"), TRUE), list("cost", "tweedie --power 1.3", statmod::tweedie(1.3, 0), TRUE),
  list("claims", "negative_binomial --theta 2", MASS::negative.binomial(2), TRUE))
tables <- lapply(cases, function(case) {
  loss <- case[[2]]
  # A weight is so many rows alike, but for a proportion, where it is the trials.
  rows <- if (loss == "binomial") d else transform(d[rep(seq_len(n), d$copies), ], copies = 1)
  rows$shift <- log(rows$years) * case[[4]]
  fit <- glm(reformulate(c("age", "power", "area", "fuel", "offset(shift)"), case[[1]]), case[[3]], rows,
             weights = copies, control = list(epsilon = 1e-14, maxit = 100))
  # theta is given, so the variance has no unknown factor.
  is_fixed <- grepl("binomial|logistic|poisson", loss)
  s <- if (is_fixed) summary.glm(fit, dispersion = 1) else summary.glm(fit)
  data.frame(
    arguments = paste0("--target ", case[[1]], " --loss ", loss, if (case[[4]]) " --exposure years"),
    name = c("bias", "age", "power", "area=hill", "area=town", "fuel=diesel"), estimate = coef(fit),
    classical = coef(s)[, 2], robust = sqrt(diag(sandwich::vcovHC(fit, "HC1"))),
    clustered = sqrt(diag(sandwich::vcovCL(fit, rows$agent, "HC1"))), p_value = coef(s)[, 4],
    dispersion = s$dispersion, deviance = fit$deviance, null_deviance = fit$null.deviance,
    residual_df = fit$df.residual, aic = fit$aic)
})
table <- do.call(rbind, tables)
table[-(1:2)] <- signif(table[-(1:2)], 10)
write.table(table, "summaries.tsv", sep = "\t", quote = FALSE, row.names = FALSE, na = "nan")
