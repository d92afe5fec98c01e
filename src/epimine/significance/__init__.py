"""What chance would give: scores for any episodes, and the few episodes that explain a log."""
