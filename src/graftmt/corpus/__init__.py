"""Reading parallel corpora and monolingual text from the files that users have."""
