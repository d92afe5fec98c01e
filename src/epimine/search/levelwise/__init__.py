"""The levelwise (Apriori) search, for episodes of any kind and logs in any place."""
