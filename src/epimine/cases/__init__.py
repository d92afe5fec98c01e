"""Groups as cases: episodes as features, and the episodes that tell two classes of groups apart."""
