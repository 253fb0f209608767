# Arguments: folder, rows, columns, lambda, threshold, and the length of the warm-started path.
suppressMessages(library(glmnet))
given <- commandArgs(trailingOnly = TRUE)
numbers <- as.numeric(given[-1])
rows <- numbers[1]
columns <- numbers[2]
data <- matrix(readBin(file.path(given[1], "data"), "double", rows * (columns + 1)), rows)
x <- data[, 1:columns]
y <- factor(data[, columns + 1])
path <- rev(exp(seq(log(numbers[3]), log(0.1), length.out = numbers[5])))
glmnet.control(fdev = 0, devmax = 1)
seconds <- system.time(
  fit <- glmnet(x, y, "multinomial", lambda = path, standardize = FALSE, thresh = numbers[4], maxit = 1e8)
)[["elapsed"]]
weights <- unlist(lapply(coef(fit), function(class) class[, ncol(class)]))
writeBin(c(seconds, unname(weights)), file.path(given[1], "result"))
