"""The event log as sorted integer arrays, and its clock."""
