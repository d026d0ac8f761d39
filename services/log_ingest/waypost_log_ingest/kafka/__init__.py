"""Events from Kafka. Offsets are committed only for what is durable, and storing a record again changes nothing."""
