"""The page that `report` writes: each module works out one section, and `render` fills the template."""
