"""`Client`: its requests (`client`), their bodies (`sources`) and its HTTP (`transport`)."""
