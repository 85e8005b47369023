"""Card templates, and in runs/ the cards of runs really made."""
