"""Where events come in: files, HTTP bodies and Kafka, each cut into JSON texts for the validator."""
