"""Judging the links of a hierarchy one by one: is this term really a kind, or a part, of that one?"""
