"""Teaching the judge of hierarchies, from made-up gaps and from the history of real ontologies."""
