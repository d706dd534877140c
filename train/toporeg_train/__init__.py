"""Training and the `toporeg` command. They need the `train` extra."""
