# Writes glmnet's results along lasso paths: cv_path.tsv from the files in this folder, and sms_path.tsv.
# Run it in this folder: Rscript solve_paths.R PATH/TO/sms_spam.svm.gz
library(glmnet)

read_svm <- function(path) {
  fields <- strsplit(readLines(path), " ")
  pairs <- matrix(as.numeric(unlist(strsplit(unlist(lapply(fields, `[`, -1)), ":"))), nrow = 2)
  rows <- rep(seq_along(fields), lengths(fields) - 1)
  list(x = sparseMatrix(rows, pairs[1, ], x = pairs[2, ]), y = as.numeric(sapply(fields, `[`, 1)))
}

# From the strength at which glmnet's own path starts.
strengths <- function(count, span, ...) glmnet(...)$lambda[1] * span^-seq(0, 1, length.out = count)

write_tsv <- function(table, path) {
  write.table(signif(table, 12), path, sep = "\t", quote = FALSE, row.names = FALSE)
}

data <- read_svm("binary.svm")
weights <- scan("weights.txt")
alpha <- strengths(13, 1e4, data$x, data$y, family = "gaussian", weights = weights)
cv <- cv.glmnet(data$x, data$y, weights = weights, lambda = alpha, foldid = scan("folds.txt"), thresh = 1e-20)
write_tsv(data.frame(alpha, valid_loss = cv$cvm / 2, valid_error = cv$cvsd / 2, best = cv$lambda.min,
                     within_error = cv$lambda.1se), "cv_path.tsv")

data <- read_svm(commandArgs(trailingOnly = TRUE)[1])
alpha <- strengths(13, 100, data$x, data$y, family = "binomial", standardize = FALSE)
glmnet.control(fdev = 0, devmax = 1)
fit <- glmnet(data$x, data$y, family = "binomial", standardize = FALSE, lambda = alpha, thresh = 1e-11, maxit = 1e7)
margins <- (2 * data$y - 1) * predict(fit, data$x)
write_tsv(data.frame(alpha, objective = colMeans(log1p(exp(-margins))) + alpha * colSums(abs(fit$beta))),
          "sms_path.tsv")
