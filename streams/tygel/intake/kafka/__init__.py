"""Takes events from Kafka: a Faust app hosts a batch consumer, elects the judge, and publishes."""
