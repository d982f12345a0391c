"""Turn the user's own file, data frame or vectors into data that erasers can be fitted on."""
