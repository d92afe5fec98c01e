"""Which type causes which, and the cascades that follow from that."""
